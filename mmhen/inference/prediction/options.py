"""The options of `predict`."""

from typing import Literal

from mmhen.inference.options import MODEL_DOC, THRESHOLD_DOC, ModelOptions
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.rate import RateOptions
from mmhen.jobs.options import ResumeOptions
from mmhen.options import PathLike, Paths, Score, option
from mmhen.structures import Detector


class PredictOptions(RateOptions, ModelOptions, ResumeOptions):
    model: PathLike | Detector = option(MODEL_DOC, kw_only=False)
    inputs: Paths = option("Images, videos, thermal files and folders.", kw_only=False)
    out: PathLike = option("The folder to write.", kw_only=False)
    threshold: Score | None = option(THRESHOLD_DOC, default=None)
    overlays: bool = option("Draw the birds on each image and video.", default=True)
    to: Literal["labelme", "via"] | None = option(
        "Also write label files in the format of this tool, so that you can correct them there.", default=None
    )
    config: PathLike | None = option("Build the model from this config.", default=None)
    thermal: ThermalOptions = option(
        "How to get the temperatures of thermal files, and which areas to leave out of the masks.",
        default=ThermalOptions(),
    )
