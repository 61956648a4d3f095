"""YOLO's results for a video: a text file for each frame, such as pen_1.txt, pen_2.txt and so on.

The files of one video go by one path, which does not exist: that of a file without the number, pen.txt.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.digest import digest_of
from mmhen.io.files import visible_files
from mmhen.io.mot.rows import MAX_FRAME, ROW
from mmhen.io.text import read_text

FRAME_SIDE = 1000
"""The files give boxes as shares of the frame. They are read as if it were this wide and this high."""
MAX_FILE_BYTES = 20_000_000
_NUMBERED = re.compile(r"(.*?)[-_ ]?(\d+)\.txt", re.ASCII | re.IGNORECASE)
_FIRST_ROW = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*\d+(?:\.0*)?(?:[ \t]+(?:-?0(?:\.\d*)?|1(?:\.0\d*)?|[\d.]+e-\d+)){4}(\s|$)"
)
_CLASS_LISTS = ("classes.txt", "labels.txt")
_BATCH_ROWS = 50_000
_MAX_CORNER_VALUES = 10
"""Of a rotated box, with its score and id."""
_MIN_POSE_ROWS = 5
_EXPECTED = (
    "Expected a class, a box or an outline in fractions of the frame's size, and optionally a score and an "
    "id."
)


def find_detections(given: Sequence[Path]) -> list[Path]:
    """A path for each video's detections, from files of MOT text, YOLO's files, and folders of either."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in dict.fromkeys(file for path in given for file in _files_in(path)):
        groups[_video_path(file) or file].append(file)
    paths = []
    for path, files in groups.items():
        if path in files or not _are_frames(files):
            paths += files
        elif len(files) < len(frame_files(path)):
            cause = (
                "is one of YOLO's files for a video, but only some of those files were given. Give their "
                f"whole folder. To analyse a part of the video, use {option_name('since')} and "
                f"{option_name('until')}."
            )
            raise InputError(cause, code="ambiguous", path=files[0])
        else:
            paths.append(path)
    return paths


def frame_files(path: Path) -> list[tuple[int, Path]]:
    """The files that `path` stands for, in order, with their frames' numbers. None if it exists."""
    if path.exists() or not path.parent.is_dir():
        return []
    files = (file for file in path.parent.iterdir() if _video_path(file) == path)
    return sorted((int(re.findall(r"\d+", file.stem)[-1]), file) for file in files)


def frames_digest(files: Sequence[tuple[int, Path]]) -> str:
    """From their sizes and times, since there may be a million of them."""
    return digest_of(
        str([(number, (state := file.stat()).st_size, state.st_mtime_ns) for number, file in files])
    )


def read_frame_rows(files: Sequence[tuple[int, Path]]) -> Iterator[np.ndarray]:
    """Batches of `ROW`, with boxes in a frame of `FRAME_SIDE`."""
    rows: list[tuple[int, int, tuple[float, ...], float, int]] = []
    widths = set()
    last_frame = -1
    for frame, file in files:
        if frame > MAX_FRAME or frame == last_frame:
            cause = "does not end in the number of its own frame. Give YOLO's results for a video."
            raise InputError(cause, code="unsupported", path=file)
        last_frame = frame
        lines = {
            number: line.split()
            for number, line in enumerate(read_text(file, MAX_FILE_BYTES).splitlines(), 1)
        }
        lines = {number: fields for number, fields in lines.items() if fields}
        has_both = all(_has_score_and_id(fields) for fields in lines.values() if len(fields) % 2)
        for number, fields in lines.items():
            try:
                rows.append((frame, *_parse_row(fields, has_both)))
            except (ValueError, OverflowError):
                cause = f"{' '.join(fields)[:80]!r} cannot be read. Correct or delete the line. {_EXPECTED}"
                raise InputError(cause, code="malformed", path=file, where=f"line {number}") from None
            widths.add(len(fields) - 1)
        if len(rows) >= _BATCH_ROWS or frame == files[-1][0]:
            _check_not_poses(widths, len(rows), file)
            if rows:
                yield np.array(rows, ROW)
            rows = []


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in visible_files(path) if file.suffix.lower() in (".txt", ".csv", ".tsv")]
    if files := [file for file in files if file.name.lower() not in _CLASS_LISTS]:
        return files
    cause = "contains no detections. Give MOT text, or the folder that YOLO wrote with save_txt=True."
    raise InputError(cause, code="empty", path=path)


def _video_path(file: Path) -> Path | None:
    match = _NUMBERED.fullmatch(file.name)
    return file.with_name(f"{match[1] or file.parent.name}.txt") if match else None


def _are_frames(files: Sequence[Path]) -> bool:
    """By the first row that any of them has. Files of MOT text may be numbered too."""
    for file in files:
        with suppress(OSError), file.open("rb") as stream:
            if start := stream.read(1000).strip():
                return bool(_FIRST_ROW.match(start))
    return False


def _has_score_and_id(fields: list[str]) -> bool:
    """Or else its last two values are a corner of its outline."""
    return any(re.fullmatch(r"[1-9]\d*(\.0*)?", field) for field in fields[-2:])


def _parse_row(fields: list[str], has_both: bool) -> tuple[int, tuple[float, ...], float, int]:
    """The id, box, score and class. With `has_both`, an even count of values ends in a score and an id."""
    label, *values = map(float, fields)
    count = len(values) - (1 if len(values) % 2 else 2 if has_both or len(values) == 6 else 0)
    shape = values[:count]
    if (
        count < 4
        or not label.is_integer()
        or not 0 <= label < 2**31
        or not all(-1 < one < 2 for one in shape)
    ):
        raise ValueError
    if count == 4:
        x, y, width, height = shape
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        box = min(shape[::2]), min(shape[1::2]), max(shape[::2]), max(shape[1::2])
    score, bird = _score_and_id(values[count:])
    if box[2] < box[0] or box[3] < box[1] or not 0 <= score <= 1 or not bird.is_integer() or abs(bird) > 1e15:
        raise ValueError
    return int(bird), tuple(FRAME_SIDE * side for side in box), score, int(label)


def _score_and_id(values: list[float]) -> tuple[float, float]:
    """Ultralytics writes the score first, and other tools the id."""
    if not values:
        return 1.0, -1.0
    if len(values) == 1:
        return (1.0, values[0]) if values[0].is_integer() else (values[0], -1.0)
    first, second = values
    return (first, second) if 0 < first <= 1 and second.is_integer() else (second, first)


def _check_not_poses(widths: set[int], rows: int, file: Path) -> None:
    """Outlines differ in length. Rows of key points do not, and would be taken for outlines."""
    if len(widths) == 1 and min(widths) > _MAX_CORNER_VALUES and rows >= _MIN_POSE_ROWS:
        cause = (
            "seems to contain key points, which mmhen cannot read. Save the boxes or the outlines of the "
            "birds."
        )
        raise InputError(cause, code="unsupported", path=file)
