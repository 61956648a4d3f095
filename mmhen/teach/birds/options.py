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
    out: PathLike = option("The run folder to write. Every command accepts it as a model.")
    examples: Paths | None = option(
        "Labels in any format, with points, boxes or outlines on about ten birds. "
        "Without them, a page opens in which you click the birds.",
        default=None,
    )
    frames: Annotated[int, Meta(ge=1, le=200)] = option(
        "The largest number of frames to pick from the footage.", default=32
    )
    steps: Annotated[int, Meta(ge=2, le=100_000)] | None = option(
        "The number of training steps. More steps give a better model. The default is 1500.", default=None
    )
    sam_model: str | None = option(
        "The SAM model, as a name on the Hugging Face hub or a folder. The default is "
        "facebook/sam2.1-hiera-tiny.",
        default=None,
    )
    dino_model: str | None = option(
        "The DINOv2 model, as a name on the Hugging Face hub or a folder. The default is "
        "facebook/dinov2-small.",
        default=None,
    )
    weights: str | None = option(
        "The starting weights, as a file, a run folder or a Hugging Face name. The default is weights that "
        "were trained on ImageNet.",
        default=None,
    )
    device: str | None = option(
        "The device on which to teach. The default is CUDA if there is a GPU.", default=None
    )
    resume: bool = option(
        "Continue teaching after an interruption, or teach the last model again after you have corrected it.",
        default=False,
    )
    labels: LabelOptions = option("How to read the labels of `examples`.", default=LabelOptions())
    thermal: ThermalOptions = option(
        "How to get the temperatures of thermal files.", default=ThermalOptions()
    )
