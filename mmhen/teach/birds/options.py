"""The options of `teach birds`."""

from typing import Annotated

from msgspec import Meta

from mmhen.io.labels.options import LabelOptions
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.rate import RateOptions
from mmhen.jobs.options import PageOptions, ResumeOptions
from mmhen.options import PathLike, Paths, option


class TeachBirdsOptions(RateOptions, ResumeOptions, PageOptions):
    footage: Paths = option(
        "Videos, images or thermal files, or folders of them. With `resume` you may leave them out.",
        default=(),
        kw_only=False,
    )
    out: PathLike = option("The run folder. Every command takes it as a model.")
    examples: Paths | None = option(
        "Labels in any format, with points, boxes or outlines on about ten birds. "
        "Without them, a page opens in which you click the birds.",
        default=None,
    )
    frames: Annotated[int, Meta(ge=1, le=200)] = option(
        "The most frames to pick from the footage.", default=32
    )
    steps: Annotated[int, Meta(ge=2, le=100_000)] | None = option(
        "The length of the training. More steps give a better model. The default is 1500.", default=None
    )
    sam_model: str | None = option(
        "A name on the Hugging Face hub, or a folder. The default is facebook/sam2.1-hiera-tiny.",
        default=None,
    )
    dino_model: str | None = option(
        "A name on the Hugging Face hub, or a folder. The default is facebook/dinov2-small.", default=None
    )
    weights: str | None = option(
        "Start the training from a file, a run or a Hugging Face name, and not from ImageNet's weights.",
        default=None,
    )
    device: str | None = option("Where to teach. The default is CUDA if there is a GPU.", default=None)
    resume: bool = option(
        "Continue a teaching that was interrupted, or teach the last model again after corrections.",
        default=False,
    )
    labels: LabelOptions = option("How to read the labels of `examples`.", default=LabelOptions())
    thermal: ThermalOptions = option(
        "How to get the temperatures of thermal files.", default=ThermalOptions()
    )
