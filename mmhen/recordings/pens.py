"""Which lines of the sheet are one pen. The pen is the unit of every comparison of treatments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import combinations, pairwise
from pathlib import Path

from mmhen.errors import InputError
from mmhen.recordings.headings import heading_words
from mmhen.structures import Recording

_PLACES = frozenset(
    [
        "farm",
        "site",
        "location",
        "facility",
        "building",
        "house",
        "barn",
        "shed",
        "stable",
        "wing",
        "floor",
        "room",
        "chamber",
        "compartment",
        "section",
        "unit",
        "block",
        "battery",
        "rack",
        "row",
        "aisle",
        "tier",
        "deck",
        "aviary",
        "coop",
        "cage",
        "pen",
        "trial",
        "experiment",
        "batch",
        "flock",
        "cohort",
        "stall",
        "raum",
        "abteil",
        "salle",
        "sala",
    ]
)
"""Pens are numbered afresh in each of these."""
_TIMES = frozenset(
    [
        "period",
        "phase",
        "stage",
        "session",
        "visit",
        "day",
        "date",
        "week",
        "month",
        "age",
        "time",
        "hour",
        "observation",
        "order",
        "sequence",
    ]
)
"""These tell apart the recordings of one pen."""
_EITHER = frozenset({"replicate", "replication", "rep", "repeat", "run", "round", "group"})


def _kind_of(heading: str) -> str:
    return " ".join(heading_words(heading))


def full_pen_names(pens: Sequence[str], columns: Sequence[Mapping[str, str]], word: str) -> list[str]:
    """Each line's pen, after those of its places that tell two pens of one name apart: `room A pen 1`."""
    keys: list[tuple[str, ...]] = [(pen,) for pen in pens]
    headings = []
    for heading in columns[0]:
        if _kind_of(heading) not in _PLACES:
            continue
        finer = [(*key, cells[heading]) for key, cells in zip(keys, columns, strict=True)]
        if len({key for key in finer if key[-1]}) > len({key[:-1] for key in finer if key[-1]}):
            keys = finer
            headings.append(heading)
    if not headings:
        return list(pens)
    words = [*map(_kind_of, headings), word]
    return [" ".join(map(_with_word, words, (*places, pen))) for pen, *places in keys]


def _with_word(word: str, cell: str) -> str:
    return cell if cell.lower().startswith(word) else f"{word} {cell}"


def check_pens(recordings: Sequence[Recording], compared: str, sheet: Path) -> None:
    """Ask, where recordings with one pen's name may be of separate pens. `compared` heads the treatments."""
    by_pen = defaultdict(list)
    for recording in recordings:
        if recording.pen and recording.columns[compared] not in ("", "NA"):
            by_pen[recording.pen].append(recording)
    for pen, own in by_pen.items():
        for one, other in combinations(own, 2):
            if doubt := _doubt(one, other, compared, recordings):
                raise InputError(
                    f'has the pen "{pen}" {doubt}. If these are separate pens, give them separate names, or '
                    'add a column "room". If one pen was filmed at several times, add a column "period".',
                    code="ambiguous",
                    path=sheet,
                    option="recordings",
                )


def _doubt(one: Recording, other: Recording, compared: str, recordings: Sequence[Recording]) -> str | None:
    differing = [heading for heading, cell in one.columns.items() if cell != other.columns[heading]]
    if compared in differing and _are_simultaneous(one, other):
        return f"with more than one {compared} at the same time"
    if any(set(heading_words(heading)) & _TIMES for heading in differing):
        return None
    for heading in differing:
        if heading != compared and _kind_of(heading) in _EITHER:
            return f"with more than one {heading}"
    if compared not in differing:
        return None
    if not (one.start and other.start):
        return f"with more than one {compared}, and does not say when"
    for heading in differing:
        # A place whose pens all have one treatment.
        pairs = {(recording.columns[heading], recording.columns[compared]) for recording in recordings}
        cells = {cell for cell, _ in pairs}
        is_nested = len(pairs) == len(cells) <= len(recordings) / 2
        if is_nested and heading != compared and _kind_of(heading) != "treatment":
            return f"with more than one {compared} and {heading}"
    return None


def _are_simultaneous(one: Recording, other: Recording) -> bool:
    if not (one.start and other.start):
        return False
    shift_s = (other.start - one.start) / timedelta(seconds=1)
    spans = sorted(
        (shift + clip.offset_s, clip.length_s, recording is other)
        for recording, shift in ((one, 0), (other, shift_s))
        for clip in recording.clips
    )
    return any(
        is_other != is_next_other and next_s < start_s + length_s / 2
        for (start_s, length_s, is_other), (next_s, _, is_next_other) in pairwise(spans)
    )
