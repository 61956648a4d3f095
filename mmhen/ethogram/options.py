"""The options of `mmhen classify`."""

from typing import Annotated

from msgspec import Meta

from mmhen.inference.options import Runtime
from mmhen.io.video.rate import RateOptions
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, Paths, option


class ClassifyOptions(RateOptions, OverwriteOptions):
    classifier: PathLike = option("The classifier file that mmhen teach behaviours wrote.", kw_only=False)
    clips: Paths = option("Short videos of one animal each, or folders of them.", kw_only=False)
    out: PathLike | None = option("The CSV file to write.", default=None, kw_only=False)
    min_score: Annotated[float, Meta(ge=0, le=1, description="a score")] = option(
        'A clip with a lower score than this is classified as "unknown".', default=0.0
    )
    runtime: Runtime | None = option(
        "The library that runs the classifier. The default is OpenVINO.", default=None
    )
