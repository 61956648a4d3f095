"""What `mmhen recordings` shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pandas as pd

from mmhen.errors import InputError, Problem
from mmhen.progress import with_progress
from mmhen.recordings.arrange import offset_s, read_clip, recording_names
from mmhen.recordings.origin import FileOrigin
from mmhen.structures import Clip


@dataclass(frozen=True)
class RecordingsOverview:
    """How files are grouped into recordings and placed in time.

    Attributes:
        recordings: A row for each recording: `recording`, `files`, `start`, `start_from`, `footage_s`, and
            `gaps_s`, the time between its files. A series of still images counts as a recording.
        files: A row for each file: `file`, `recording`, `camera`, `pen`, `start`, `start_from`, `offset_s`
            and `length_s`. `start_from` is name, header, sheet or option.
        problems: The files that cannot be read, and the questions that you need to answer in a sheet.
        cautions: Other things to know, such as the files that were skipped.
        sheet: The sheet that was written, if any.
    """

    recordings: pd.DataFrame
    files: pd.DataFrame
    problems: list[Problem]
    cautions: list[str]
    sheet: Path | None


def read_clips(videos: Sequence[Path]) -> tuple[dict[Path, Clip], list[Problem]]:
    """The videos that can be opened, and what is wrong with the others."""
    clips = {}
    problems: list[Problem] = []
    for path in with_progress(videos, "Opening the files"):
        try:
            clips[path] = read_clip(path)
        except InputError as error:
            problems += error.problems
    return clips, problems


def overview_tables(groups: Sequence[Sequence[FileOrigin]]) -> Mapping[str, pd.DataFrame]:
    """The two tables of a `RecordingsOverview`."""
    recordings = []
    files = []
    for name, group in zip(recording_names(groups), groups, strict=True):
        first = group[0]
        gaps_s = (
            earlier.gap_s(later) for earlier, later in pairwise(group) if earlier.start and earlier.header
        )
        recordings.append(
            {
                "recording": name,
                "files": len(group),
                "start": first.wall_start,
                "start_from": first.source,
                "footage_s": sum(origin.length_s for origin in group),
                "gaps_s": round(sum(max(0, gap_s) for gap_s in gaps_s), 3),
            }
        )
        files += [
            {
                "file": origin.name,
                "recording": name,
                "camera": origin.camera,
                "pen": origin.pen or "",
                "start": origin.wall_start,
                "start_from": origin.source,
                "offset_s": offset_s(origin, first),
                "length_s": origin.length_s,
            }
            for origin in group
        ]
    return {"recordings": pd.DataFrame(recordings), "files": pd.DataFrame(files)}
