"""The options of `mmhen recordings`, and those that it shares."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

from mmhen.jobs.options import OverwriteOptions
from mmhen.options import Options, PathLike, Paths, option


class TimezoneOptions(Options):
    timezone: str | None = option(
        "The farm's time zone, such as Europe/Berlin. With it, changes to and from summer time are known.",
        default=None,
    )


class RecordingsOptions(TimezoneOptions, OverwriteOptions):
    inputs: Paths = option("Videos, thermal files or folders.", kw_only=False)
    out: PathLike | None = option("The sheet to write, as a CSV file.", default=None, kw_only=False)
    recordings: PathLike | None = option("A sheet to check, or to add the starts to.", default=None)
    start: str | datetime | None = option(
        'When the first file starts, such as "2025-03-14 06:00". The default is the time in its name.',
        default=None,
    )
    fps: Annotated[float, Meta(ge=0.0001, le=1000, description="frames a second")] | None = option(
        "The frame rate of bare streams, such as .h264 files.", default=None
    )
