"""The options of `frames`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from mmhen.errors import Problem, option_name
from mmhen.imaging.zones import Zone
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.rate import RateOptions
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import Count, NonNegative, PathLike, Paths, option


class FramesOptions(RateOptions, OverwriteOptions):
    videos: Paths = option("Videos or thermal files, or folders of them.", kw_only=False)
    out: PathLike = option(
        "The folder to write. It gets a subfolder and a plot for each video.", kw_only=False
    )
    threshold: Annotated[float, Meta(ge=0, le=255, description="grey levels")] | None = option(
        "Pick a frame when its mean grey-level difference (0 to 255) from the last picked frame reaches "
        "this value. By default the value is chosen from the footage.",
        default=None,
    )
    count: Count | None = option(
        "Pick this many frames from each video, as different from each other as possible.", default=None
    )
    min_interval_s: NonNegative | None = option(
        "The shortest time between picked frames, in seconds. The default is 1, or 0 if you give "
        "`threshold` or `count`.",
        default=None,
    )
    exclude: tuple[Zone, ...] = option(
        "A rectangle, in pixels, in which changes are ignored, such as a clock or a colour bar.", default=()
    )
    image_format: Literal["jpg", "png"] = option("The format of the frames. PNG is lossless.", default="jpg")
    recordings: PathLike | None = option(
        "A sheet with each file's pen or cage, for videos whose paths do not show it.", default=None
    )
    boris: PathLike | None = option("Pick frames only within the bouts of this BORIS file.", default=None)
    behaviours: tuple[str, ...] = option(
        "With `boris`, use only the bouts of this behaviour. The default is every behaviour.", default=()
    )
    thermal: ThermalOptions = option(
        "How to get the temperatures of FLIR sequences and single thermal files.", default=ThermalOptions()
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.behaviours and not self.boris:
            cause = f"is needed with {option_name('behaviours')}. Give the file in which they were scored."
            yield Problem(cause, code="missing_option", option="boris")
        if self.threshold is not None and self.count is not None:
            cause = f"cannot be used with {option_name('threshold')}. Give one of them, or neither."
            yield Problem(cause, code="conflict", option="count")
