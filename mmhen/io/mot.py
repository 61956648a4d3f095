"""MOT text: a row a box, as frame, id, left, top, width, height, score, class."""

import math
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from mmhen.errors import InputError
from mmhen.io.files import atomic_file
from mmhen.io.mot_rows import LAST_FRAME, ROW, read_rows

NO_CLASS = -1
DEFAULT_THRESHOLD = 0.25
"""For boxes without ids. Detectors often save all down to 0.001, while a tracker has chosen among them."""
_BLOCK = 512
"""So many frames are in memory at a time."""
_LINE = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4g,%d,-1,-1\n"


class MotFrame(NamedTuple):
    time_s: float
    boxes: np.ndarray
    """Left, top, right, bottom."""
    scores: np.ndarray
    """1 where the file has none."""
    classes: np.ndarray
    """The file's own numbers, or `NO_CLASS`."""
    ids: np.ndarray
    """-1 where the file has none."""


class MotFile:
    """A checked file. Iterate over it, as often as needed, for every frame in order, the empty ones too.

    The rows wait in a temporary file, so a file in any order and of any length takes little memory.
    """

    def __init__(self, path: Path, fps: float, duration_s: float | None) -> None:
        self.path, self.fps = path, fps
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._first, last, self._scored, self._classed = 1, -1, False, True
        classes: set[int] = set()
        self.extent = (0.0, 0.0)
        """The furthest right and bottom edge of any box."""
        self.numbered = False
        """Some row has an id."""
        for rows, classed in read_rows(path):
            self._store(rows)
            self._first = min(self._first, int(rows["frame"].min()))
            last = max(last, int(rows["frame"].max()))
            self._scored |= bool(rows["score"].any())
            self._classed &= classed
            self.numbered |= bool(rows["id"].max() >= 0)
            classes.update(np.unique(rows["label"]).tolist())
            right, bottom = rows["box"][:, 2:].max(axis=0).tolist()
            self.extent = max(right, self.extent[0]), max(bottom, self.extent[1])
        if 0 < max(self.extent) < 2:
            raise InputError(f"{path}: its boxes look like shares of the frame. Write them in pixels.")
        if last < 0 and duration_s is None:
            raise InputError(
                f"{path}: has no rows. If nothing was detected, give its length with --duration."
            )
        self.classes = tuple(sorted(classes)) if self._classed else (NO_CLASS,)
        """The class numbers that occur."""
        self.rows_end_s = max(0, last - self._first + 1) / fps
        self.duration_s = self.rows_end_s if duration_s is None else duration_s

    def __len__(self) -> int:
        return math.ceil(self.duration_s * self.fps - 1e-6)

    def __iter__(self) -> Iterator[MotFrame]:
        return self.frames()

    def blocks(self) -> Iterator[np.ndarray]:
        """All rows as `ROW`, in order of their frames. No frame is split."""
        return map(self._load, sorted(self._pieces))

    def frames(self, from_s: float = 0) -> Iterator[MotFrame]:
        """It may begin earlier than `from_s`."""
        end = self._first + len(self)
        for start in range(int(max(0, from_s) * self.fps) // _BLOCK * _BLOCK, end, _BLOCK):
            rows = self._load(start // _BLOCK)
            numbers = range(max(start, self._first), min(start + _BLOCK, end))
            edges = np.searchsorted(rows["frame"], np.arange(numbers.start, numbers.stop + 1)).tolist()
            boxes, scores = rows["box"].astype(np.float32), rows["score"].astype(np.float32)
            classes, ids = rows["label"].astype(np.int64), rows["id"].astype(np.int64)
            for number, a, b in zip(numbers, edges, edges[1:], strict=False):
                time_s = (number - self._first) / self.fps
                yield MotFrame(time_s, boxes[a:b], scores[a:b], classes[a:b], ids[a:b])

    def _store(self, rows: np.ndarray) -> None:
        rows = rows[np.argsort(rows["frame"], kind="stable")]
        blocks, starts, counts = np.unique(rows["frame"] // _BLOCK, return_index=True, return_counts=True)
        for block, start, count in zip(blocks.tolist(), starts.tolist(), counts.tolist(), strict=True):
            self._pieces[block].append((self._spool.tell() + start * ROW.itemsize, count * ROW.itemsize))
        self._spool.write(rows.tobytes())

    def _load(self, block: int) -> np.ndarray:
        content = bytearray()
        for offset, length in self._pieces.get(block, ()):
            self._spool.seek(offset)
            content += self._spool.read(length)
        rows = np.frombuffer(content, ROW)
        # In MOT's ground truth, a score of 0 marks a box to ignore. A column of zeros is no score at all.
        if self._scored:
            rows = rows[rows["score"] != 0]
        else:
            rows["score"] = 1
        if not self._classed:
            rows["label"] = NO_CLASS
        return rows[np.argsort(rows["frame"], kind="stable")]


def read_mot(path: Path, fps: float, duration_s: float | None = None) -> MotFile:
    """The first frame, number 1 or else 0, is at 0 s. Without `duration_s`, the last row is the end."""
    for option, value in ("--fps", fps), ("--duration", duration_s):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{option} {value:g}: must be above 0.")
    if duration_s and duration_s * fps > LAST_FRAME:
        raise InputError(f"--duration {duration_s:g}: is over {LAST_FRAME:,} frames. Give it in seconds.")
    return MotFile(path, fps, duration_s)


class MotWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def add(
        self, frame: int, ids: np.ndarray, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray
    ) -> None:
        """One frame's boxes, as left, top, right, bottom. Frames count from 1."""
        rows = np.empty((len(ids), 8))
        rows[:, 0], rows[:, 1], rows[:, 2:6], rows[:, 6], rows[:, 7] = frame, ids, boxes, scores, classes
        rows[:, 4:6] -= rows[:, 2:4]
        self._stream.write(_LINE * len(rows) % tuple(rows.ravel().tolist()))


@contextmanager
def write_mot(path: Path) -> Iterator[MotWriter]:
    """The file appears only if the block ends well."""
    with atomic_file(path) as temporary, temporary.open("w", encoding="ascii", newline="\n") as stream:
        yield MotWriter(stream)
