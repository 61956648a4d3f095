"""The options of `mmhen teach behaviours`."""

from collections.abc import Mapping

from mmhen.io.video.rate import RateOptions
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, Paths, option


class TeachBehavioursOptions(RateOptions, OverwriteOptions):
    sources: Paths = option(
        "A folder with a subfolder of clips for each behaviour, an analysis with labelled clips, a BORIS "
        "file, or labelled frames whose classes are behaviours.",
        kw_only=False,
    )
    out: PathLike = option("The classifier's file. Its report is written beside it.", kw_only=False)
    videos: Paths = option(
        "The videos of labelled frames or of a BORIS file, or folders of them, if they do not lie nearby.",
        default=(),
    )
    behaviours: tuple[str, ...] = option("A behaviour to learn. The default is every one.", default=())
    rename: Mapping[str, str] | None = option(
        "New names for behaviours. Those that get the same name become one.", default=None
    )
