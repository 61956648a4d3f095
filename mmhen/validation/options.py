"""The options of `agree`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from mmhen.errors import Problem, option_name
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, option

Scored = Literal["every", "any", "focal"]
Span = Literal["video", "events"]


class AgreeOptions(OverwriteOptions):
    analysis: PathLike = option("The folder that mmhen analyze wrote.", kw_only=False)
    boris_file: PathLike = option(
        "A .boris project, or its aggregated or tabular events as CSV, TSV or Excel.", kw_only=False
    )
    out: PathLike | None = option(
        "The folder to write. By default it is the folder agreement in `analysis`.",
        default=None,
        kw_only=False,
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
        if self.until_s is not None and self.until_s <= (self.since_s or 0):
            cause = f"must be later than {option_name('since_s')}."
            yield Problem(cause, code="invalid_value", option="until_s", value=self.until_s)
