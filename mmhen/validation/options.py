"""The options of `agree`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from mmhen.errors import Problem, option_name
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, Paths, option

Scored = Literal["every", "any", "focal"]
Span = Literal["video", "events"]


class AgreeOptions(OverwriteOptions):
    analysis: PathLike = option(
        "The folder that mmhen analyze wrote, or another person's scoring.", kw_only=False
    )
    boris_file: PathLike | None = option(
        "Your scoring. This is a .boris project, its aggregated or tabular events as CSV, TSV or Excel, or "
        "a table of scans.",
        default=None,
        kw_only=False,
    )
    out: PathLike | None = option(
        "The folder to write. The default is a folder named agreement inside `analysis`, or beside it if "
        "it is a file.",
        default=None,
        kw_only=False,
    )
    scans: Paths = option(
        "Your scan samples, as a table of counts or BORIS's point events, instead of `boris_file`.",
        default=(),
    )
    behaviours: Mapping[str, str] | None = option(
        "Pair your code for a behaviour with the model's name for it, where the two differ.", default=None
    )
    observations: Mapping[str, str | None] | None = option(
        "The observations to compare, each with the name of its recording or None. The default is every "
        "observation whose video was analysed.",
        default=None,
    )
    scored: Scored | None = option(
        "What you scored: each bout of every bird (every), whether any bird showed the behaviour (any), or "
        "only some focal birds (focal).",
        default=None,
    )
    tracks: Sequence[int | str] = option("The track ids of your focal birds.", default=())
    span: Span | None = option(
        "Whether you scored the whole video (video), or only the time from the first to the last event "
        "(events).",
        default=None,
    )
    since_s: float | None = option("Where your scoring starts in the video, in seconds.", default=None)
    until_s: float | None = option("Where your scoring ends in the video, in seconds.", default=None)
    offset_s: float | None = option(
        "The number of seconds to add to your times, for example if you scored a clip that was cut from "
        "the video.",
        default=None,
    )
    unseen: Sequence[str] = option(
        "Your BORIS code for a bird that is out of sight. That time is left out.", default=()
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if not (self.boris_file or self.scans):
            cause = f"is missing. Give your scoring, or your scan samples as {option_name('scans')}."
            yield Problem(cause, code="missing_option", option="boris_file")
        if self.boris_file and self.scans:
            cause = f"cannot be used with {option_name('boris_file')}. Give only one of them."
            yield Problem(cause, code="conflict", option="scans")
        if self.until_s is not None and self.until_s <= (self.since_s or 0):
            cause = f"must be later than {option_name('since_s')}."
            yield Problem(cause, code="invalid_value", option="until_s", value=self.until_s)
