"""The files of `mmhen temperature`: their cages and times."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Any

from mmhen.errors import InputError
from mmhen.io.footage import is_footage
from mmhen.io.image import is_image
from mmhen.io.thermal.matrix import MATRIX_SUFFIXES
from mmhen.io.thermal.stills import thermal_kind
from mmhen.recordings.clock import clock_in_name
from mmhen.recordings.media import find_media
from mmhen.recordings.sheet import SheetRow, match_rows, read_sheet

MARKER = "temperature.json"
STILLS_PER_JOB = 500


@dataclass(frozen=True)
class Source:
    path: Path
    camera: str
    """Files with one camera follow one another."""
    cage: str | None = None
    """From the sheet."""
    zones: Path | None = None
    start: datetime | None = None
    """As the user states it, which goes before the file's own clock."""
    named_start: datetime | None = None
    time_s: float | None = None
    """Of a still in a series that has no clock."""
    columns: dict[str, str] = field(default_factory=dict)


def find_files(inputs: Sequence[Path], others: Sequence[Path | None]) -> dict[str, Path]:
    """Without `others`, such as the sheet, and without what this command wrote earlier."""
    taken = {path.resolve() for path in others if path}
    files = find_media(inputs, thermal=True)
    folders = {path.parent for path in files.values()}
    ours = {one for one in folders if any((above / MARKER).is_file() for above in (one, one.parent))}
    files = {
        name: path for name, path in files.items() if path.parent not in ours and path.resolve() not in taken
    }
    if not files:
        raise InputError(f"{inputs[0]}: holds no thermal footage. Give the camera's own files.")
    return files


def without_pictures_of_matrices(files: Mapping[str, Path]) -> dict[str, Path]:
    """A picture beside the matrix of its name shows the same frame, whose birds would count twice."""
    frames = {path.with_suffix("") for path in files.values() if path.suffix.lower() in MATRIX_SUFFIXES}
    return {
        name: path
        for name, path in files.items()
        if path.with_suffix("") not in frames or not is_picture(path)
    }


def is_picture(path: Path) -> bool:
    """Of colours alone, or drawn from another file."""
    with suppress(InputError):
        return is_image(path) and thermal_kind(path) in (None, "drawn")
    return False


def describe(
    files: Mapping[str, Path],
    recordings: Path | None,
    zones: Path | None,
    start: datetime | None,
    interval_s: float | None,
) -> dict[str, Source]:
    """In the order of their numbers, so that 10.npy follows 9.npy."""
    rows: dict[Path, SheetRow] = match_rows(read_sheet(recordings), files.values()) if recordings else {}
    sharing, counts = Counter(map(id, rows.values())), Counter[Any]()
    stems = Counter(PurePosixPath(name).with_suffix("") for name in files)
    if start and len(files) > 1 and (interval_s is None or any(map(is_footage, files.values()))):
        raise InputError(
            "--start: is for one file, or for stills with --interval. Give several in --recordings."
        )
    sources = {}
    for name, path in sorted(
        files.items(), key=lambda item: (len(item[0]), item[0]) if interval_s else item[0]
    ):
        row, stamp, stem = rows.get(path), clock_in_name(name), PurePosixPath(name).with_suffix("")
        camera = stamp.camera if stamp else stem.parent.as_posix().removeprefix(".")
        if is_footage(path) and not stamp:
            camera = str(stem) if stems[stem] == 1 else name
        camera = camera or path.absolute().parent.name
        stated, time_s = (row.start if row else None) or start, None
        if interval_s and not is_footage(path):
            series = (camera, row and row.pen, id(row) if stated else None)
            time_s, counts[series] = counts[series] * interval_s, counts[series] + 1
            stated = stated and stated + timedelta(seconds=time_s)
        elif row and sharing[id(row)] > 1:
            stated = None  # a folder's start is not that of each file in it
        columns = (({"birds": str(row.birds)} if row.birds else {}) | row.columns) if row else {}
        sources[name] = Source(
            path,
            camera,
            row.pen if row else None,
            (row.zones if row else None) or zones,
            stated,
            stamp.start if stamp else None,
            time_s,
            columns,
        )
    return sources


def batches(sources: Mapping[str, Source]) -> list[list[str]]:
    """A video each, or stills of one folder. The order depends on the names and zones alone."""
    jobs: list[list[str]] = []
    stills = defaultdict(list)
    for name, source in sorted(sources.items()):
        if is_footage(source.path):
            jobs.append([name])
        else:
            stills[PurePosixPath(name).parent, source.zones].append(name)
    for names in stills.values():
        jobs += [names[first : first + STILLS_PER_JOB] for first in range(0, len(names), STILLS_PER_JOB)]
    return jobs
