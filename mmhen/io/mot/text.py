"""MOT text: a row a box, as frame, id, left, top, width, height, score, class."""

import math
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.io.mot.rows import LAST_FRAME, ROW, read_rows
from mmhen.structures import Detections
from mmhen.structures.recording import LONGEST_S

NO_CLASS = -1
DEFAULT_THRESHOLD = 0.25
"""For boxes without ids. Detectors often save all down to 0.001, while a tracker has chosen among them."""
MOST_CLASSES = 100
MOST_BOXES = 3000
"""In a frame. The tracker weighs every pair."""
_FREE_FRAMES, _FRAMES_A_ROW = 3_000_000, 1000
"""Empty frames take time too, so one wrong frame number must not make a file last for weeks."""
_BLOCK = 512
"""So many frames are in memory at a time."""
_LINE = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4g,%d,-1,-1\n"


class MotFile:
    """A checked file. Frame 1, or else 0, is at 0 s. Without `duration_s`, the last row is the end.

    The rows wait in a temporary file, so a file in any order and of any length takes little memory.
    """

    def __init__(self, path: Path, fps: float, duration_s: float | None = None) -> None:
        self.path, self.fps = path, fps
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._first, last, count, self._scored, self._classed = 1, -1, 0, False, True
        classes: set[int] = set()
        self.extent = (0.0, 0.0)
        """The furthest right and bottom edge of any box."""
        self.numbered = False
        """Some row has an id."""
        for rows, classed in read_rows(path):
            self._store(rows)
            self._first = min(self._first, int(rows["frame"].min()))
            last, count = max(last, int(rows["frame"].max())), count + len(rows)
            self._scored |= bool(rows["score"].any())
            self._classed &= classed
            self.numbered |= bool(rows["id"].max() >= 0)
            classes.update(np.unique(rows["label"]).tolist())
            right, bottom = rows["box"][:, 2:].max(axis=0).tolist()
            self.extent = max(right, self.extent[0]), max(bottom, self.extent[1])
        self.classes = tuple(sorted(classes)) if self._classed else (NO_CLASS,)
        """The class numbers that occur."""
        self.rows_end_s = max(0, last - self._first + 1) / fps
        self.duration_s = self.rows_end_s if duration_s is None else duration_s
        if duration_s is None and not count:
            raise InputError(
                f"{path}: has no rows. If nothing was detected, give its length with --duration."
            )
        if duration_s is None and last > _FREE_FRAMES + _FRAMES_A_ROW * count:
            raise InputError(
                f"{path}: has frame {last:,}, but only {count:,} rows. Check that row. If it is right, give "
                "the length with --duration."
            )
        self._check()

    def __len__(self) -> int:
        return max(1, math.ceil(self.duration_s * self.fps - 1e-6))

    def blocks(self) -> Iterator[np.ndarray]:
        """All rows as `ROW`, in order of their frames. No frame is split."""
        return map(self._load, sorted(self._pieces))

    def frames(self, from_s: float = 0) -> Iterator[Detections]:
        """The empty ones too, with the file's own class numbers and ids. It may begin before `from_s`."""
        end = self._first + len(self)
        for start in range(int(max(0, from_s) * self.fps) // _BLOCK * _BLOCK, end, _BLOCK):
            rows, stop = self._load(start // _BLOCK), min(start + _BLOCK, end)
            rows, numbers = rows[rows["frame"] < stop], np.arange(max(start, self._first), stop + 1)
            edges = (numbers - self._first) / self.fps
            edges[numbers == end] = self.duration_s
            counts = np.diff(np.searchsorted(rows["frame"], numbers))
            birds = (rows[name].copy() for name in ("box", "score", "label", "id"))
            yield Detections.of_boxes(edges[:-1], edges[1:], counts, *birds)

    def _check(self) -> None:
        if 0 < max(self.extent) < 2:
            raise InputError(f"{self.path}: its boxes look like shares of the frame. Write them in pixels.")
        if len(self.classes) > MOST_CLASSES:
            raise InputError(
                f"{self.path}: has over {MOST_CLASSES} classes. Check that its eighth column is the class."
            )
        if len(self) > LAST_FRAME or self.duration_s > LONGEST_S:
            raise InputError(
                f"{self.path}: would last over a year, or over {LAST_FRAME:,} frames. Check --fps, and that "
                "--duration is in seconds."
            )
        for block, pieces in self._pieces.items():
            if sum(length for _, length in pieces) > MOST_BOXES * _BLOCK * ROW.itemsize or (
                np.bincount(self._load(block)["frame"] % _BLOCK).max(initial=0) > MOST_BOXES
            ):
                raise InputError(
                    f"{self.path}: has over {MOST_BOXES:,} boxes in one frame. Check that its first column "
                    "is the frame, or save it with a higher score threshold."
                )

    def _store(self, rows: np.ndarray) -> None:
        rows = rows[np.argsort(rows["frame"], kind="stable")]
        blocks, starts, counts = np.unique(rows["frame"] // _BLOCK, return_index=True, return_counts=True)
        for block, start, count in zip(blocks.tolist(), starts.tolist(), counts.tolist(), strict=True):
            self._pieces[block].append((self._spool.tell() + start * ROW.itemsize, count * ROW.itemsize))
        try:
            self._spool.write(rows.tobytes())
            self._spool.flush()
        except OSError as error:
            # It is seldom the output's disk.
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error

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


class MotWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def add(
        self,
        frames: int | np.ndarray,
        ids: np.ndarray,
        boxes: np.ndarray,
        scores: np.ndarray,
        classes: np.ndarray,
    ) -> None:
        """Boxes as left, top, right, bottom, with the frame of all or of each. Frames count from 1."""
        rows = np.empty((len(ids), 8))
        rows[:, 0], rows[:, 1], rows[:, 2:6], rows[:, 6], rows[:, 7] = frames, ids, boxes, scores, classes
        rows[:, 4:6] -= rows[:, 2:4]
        self._stream.write(_LINE * len(rows) % tuple(rows.ravel().tolist()))


@contextmanager
def write_mot(path: Path) -> Iterator[MotWriter]:
    """The file appears only if the block ends well."""
    with atomic_file(path) as temporary, temporary.open("w", encoding="ascii", newline="\n") as stream:
        yield MotWriter(stream)
