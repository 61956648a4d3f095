"""The options of `prepare`."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from mmhen.errors import Problem, option_name
from mmhen.io.labels.options import LabelOptions
from mmhen.io.thermal.options import ThermalOptions
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, Paths, option
from mmhen.prepare.split.options import SplitOptions


class PrepareOptions(SplitOptions, LabelOptions, OverwriteOptions):
    labels: Paths = option("Label files in any format, or folders of them.", kw_only=False)
    out: PathLike = option("The folder to write the data set to.", kw_only=False)
    augment: bool = option("Write five augmented copies of each training image.", default=False)
    tile: Annotated[int, Meta(ge=32, description="a whole number of pixels")] | None = option(
        "Cut larger images into square tiles with this side, in pixels.", default=None
    )
    tile_overlap: Annotated[int, Meta(ge=0)] = option(
        "The smallest overlap between tiles, in pixels.", default=0
    )
    masks_from_boxes: bool = option(
        "Use SAM 2.1 to turn boxes and rectangles into outlines.",
        default=False,
    )
    sam_model: str | None = option(
        "The Hugging Face name or the folder of the SAM model. The default is facebook/sam2.1-hiera-tiny.",
        default=None,
    )
    device: str | None = option(
        "The device on which SAM runs. The default is CUDA if there is a GPU.", default=None
    )
    mask_images: bool = option(
        "Also write masks/, with a PNG of class numbers for each image.", default=False
    )
    previews: bool = option("Also write previews/, with the labels drawn on each image.", default=False)
    thermal: ThermalOptions = option(
        "How to get the temperatures of thermal images.", default=ThermalOptions()
    )
    grey_range: tuple[float, float] | None = option(
        "The two temperatures, in °C, that become black and white. The default is 10,45.", default=None
    )
    keep_colours: bool = option(
        "Train on the colour pictures in the thermal files, to get a model for colourised video.",
        default=False,
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.tile_overlap > (self.tile or 0) * 3 / 4:
            cause = f"expected a number of pixels from 0 to three quarters of {option_name('tile')}."
            yield Problem(cause, code="invalid_value", option="tile_overlap", value=self.tile_overlap)
        if self.grey_range and self.grey_range[0] >= self.grey_range[1]:
            cause = "give the lower temperature first."
            yield Problem(cause, code="invalid_value", option="grey_range", value=self.grey_range)
        if self.grey_range and self.keep_colours:
            cause = f"cannot be used with {option_name('keep_colours', True)}. Give only one of them."
            yield Problem(cause, code="conflict", option="grey_range")
