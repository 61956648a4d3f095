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
        "Your scoring: a .boris project, its aggregated or tabular events as CSV, TSV or Excel, or a table "
        "of scans.",
        default=None,
        kw_only=False,
    )
    out: PathLike | None = option(
        "The folder to write. By default it is the folder agreement in `analysis`, or beside that file.",
        default=None,
        kw_only=False,
    )
    scans: Paths = option(
        "Your scan samples, as a table of counts or BORIS's point events, in place of `boris_file`.",
        default=(),
    )
    behaviours: Mapping[str, str] | None = option(
        "Pair your code for a behaviour with the model's name for it, where the two differ.", default=None
    )
    observations: Mapping[str, str | None] | None = option(
        "The observations to compare, each with its recording or None. By default all are compared whose "
        "videos were analysed.",
        default=None,
    )
    scored: Scored | None = option(
        "What you scored: each bout of every bird, whether any bird did it, or only some focal birds.",
        default=None,
    )
    tracks: Sequence[int | str] = option("The track ids of your focal birds.", default=())
    span: Span | None = option(
        "Whether you scored the whole video, or from the first to the last event.", default=None
    )
    since_s: float | None = option("Where your scoring starts in the video, in seconds.", default=None)
    until_s: float | None = option("Where your scoring ends in the video, in seconds.", default=None)
    offset_s: float | None = option(
        "Seconds to add to your times, as when you scored a clip that was cut from the video.", default=None
    )
    unseen: Sequence[str] = option("Your code for out of sight. That time is left out.", default=())

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if not (self.boris_file or self.scans):
            cause = f"is missing. Give your scoring, or your scan samples as {option_name('scans')}."
            yield Problem(cause, code="missing_option", option="boris_file")
        if self.boris_file and self.scans:
            cause = f"takes the place of {option_name('boris_file')}. Give one of the two."
            yield Problem(cause, code="conflict", option="scans")
        if self.until_s is not None and self.until_s <= (self.since_s or 0):
            cause = f"must be later than {option_name('since_s')}."
            yield Problem(cause, code="invalid_value", option="until_s", value=self.until_s)
