"""Reads and writes MOT text. Each row is a box: frame, id, left, top, width, height, score, class."""

import math
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.atomic import atomic_file
from mmhen.io.mot.rows import MAX_FRAME, ROW, read_rows
from mmhen.structures import Detections
from mmhen.structures.recording import LONGEST_S

NO_CLASS = -1
DEFAULT_THRESHOLD = 0.25
"""For boxes without ids. Detectors often save all down to 0.001, while a tracker has chosen among them."""
MAX_CLASSES = 100
MAX_BOXES = 3000
"""In a frame. The tracker weighs every pair."""
_BASE_FRAME_LIMIT = 3_000_000
"""Empty frames take time too, so one wrong frame number must not make a file last for weeks."""
_EXTRA_FRAMES_PER_ROW = 1000
_BLOCK_FRAMES = 512
"""So many frames are in memory at a time."""
_LINE_FORMAT = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4g,%d,-1,-1\n"


class MotFile:
    """A checked file. Frame 1, or else 0, is at 0 s. Without `duration_s`, the last row is the end.

    The rows wait in a temporary file, so a file in any order and of any length takes little memory.
    """

    def __init__(self, path: Path, fps: float, duration_s: float | None = None) -> None:
        self.path = path
        self.fps = fps
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._byte_ranges: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """For each block, the offsets and lengths of its rows in the temporary file."""
        self._first_frame = 1
        self._has_scores = False
        self._has_classes = True
        last = -1
        count = 0
        classes: set[int] = set()
        self.extent = (0.0, 0.0)
        """The furthest right and bottom edge of any box."""
        self.numbered = False
        """Some row has an id."""
        for rows, has_classes in read_rows(path):
            self._store(rows)
            self._first_frame = min(self._first_frame, int(rows["frame"].min()))
            last = max(last, int(rows["frame"].max()))
            count += len(rows)
            self._has_scores |= bool(rows["score"].any())
            self._has_classes &= has_classes
            self.numbered |= bool(rows["id"].max() >= 0)
            classes.update(np.unique(rows["label"]).tolist())
            right, bottom = rows["box"][:, 2:].max(axis=0).tolist()
            self.extent = max(right, self.extent[0]), max(bottom, self.extent[1])
        self.classes = tuple(sorted(classes)) if self._has_classes else (NO_CLASS,)
        """The class numbers that occur."""
        self.rows_end_s = max(0, last - self._first_frame + 1) / fps
        self.duration_s = self.rows_end_s if duration_s is None else duration_s
        if duration_s is None and not count:
            cause = f"has no rows. If nothing was detected, give its length with {option_name('duration_s')}."
            raise InputError(cause, code="empty", path=path, option="duration_s")
        if duration_s is None and last > _BASE_FRAME_LIMIT + _EXTRA_FRAMES_PER_ROW * count:
            cause = (
                f"has frame {last:,}, but only {count:,} rows. Check that row. If it is right, give the "
                f"length with {option_name('duration_s')}."
            )
            raise InputError(cause, code="too_large", path=path, option="duration_s")
        self._check_limits()

    def __len__(self) -> int:
        return max(1, math.ceil(self.duration_s * self.fps - 1e-6))

    def blocks(self) -> Iterator[np.ndarray]:
        """All rows as `ROW`, in order of their frames. No frame is split."""
        return map(self._load, sorted(self._byte_ranges))

    def frames(self, from_s: float = 0) -> Iterator[Detections]:
        """All frames, empty ones too, with the file's class numbers and ids. Some may precede `from_s`."""
        end = self._first_frame + len(self)
        for start in range(
            int(max(0, from_s) * self.fps) // _BLOCK_FRAMES * _BLOCK_FRAMES, end, _BLOCK_FRAMES
        ):
            stop = min(start + _BLOCK_FRAMES, end)
            rows = self._load(start // _BLOCK_FRAMES)
            rows = rows[rows["frame"] < stop]
            numbers = np.arange(max(start, self._first_frame), stop + 1)
            edges = (numbers - self._first_frame) / self.fps
            edges[numbers == end] = self.duration_s
            counts = np.diff(np.searchsorted(rows["frame"], numbers))
            birds = (rows[name].copy() for name in ("box", "score", "label", "id"))
            yield Detections.of_boxes(edges[:-1], edges[1:], counts, *birds)

    def _check_limits(self) -> None:
        if 0 < max(self.extent) < 2:
            cause = "its boxes look like shares of the frame. Write them in pixels."
            raise InputError(cause, code="malformed", path=self.path)
        if len(self.classes) > MAX_CLASSES:
            cause = f"has over {MAX_CLASSES} classes. Check that its eighth column is the class."
            raise InputError(cause, code="too_large", path=self.path)
        if len(self) > MAX_FRAME or self.duration_s > LONGEST_S:
            cause = (
                f"would last over a year, or over {MAX_FRAME:,} frames. Check {option_name('fps')}, and "
                f"that {option_name('duration_s')} is in seconds."
            )
            raise InputError(cause, code="too_large", path=self.path)
        if any(map(self._has_too_many_boxes, self._byte_ranges)):
            cause = (
                f"has over {MAX_BOXES:,} boxes in one frame. Check that its first column is the frame, or "
                "save it with a higher score threshold."
            )
            raise InputError(cause, code="too_large", path=self.path)

    def _has_too_many_boxes(self, block: int) -> bool:
        # The size comes first, so that a huge block is not loaded.
        if sum(length for _, length in self._byte_ranges[block]) > MAX_BOXES * _BLOCK_FRAMES * ROW.itemsize:
            return True
        return bool(np.bincount(self._load(block)["frame"] % _BLOCK_FRAMES).max(initial=0) > MAX_BOXES)

    def _store(self, rows: np.ndarray) -> None:
        rows = rows[np.argsort(rows["frame"], kind="stable")]
        blocks, starts, counts = np.unique(
            rows["frame"] // _BLOCK_FRAMES, return_index=True, return_counts=True
        )
        for block, start, count in zip(blocks.tolist(), starts.tolist(), counts.tolist(), strict=True):
            self._byte_ranges[block].append((self._spool.tell() + start * ROW.itemsize, count * ROW.itemsize))
        try:
            self._spool.write(rows.tobytes())
            self._spool.flush()
        except OSError as error:
            # It is seldom the output's disk.
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error

    def _load(self, block: int) -> np.ndarray:
        content = bytearray()
        for offset, length in self._byte_ranges.get(block, ()):
            self._spool.seek(offset)
            content += self._spool.read(length)
        rows = np.frombuffer(content, ROW)
        # In MOT's ground truth, a score of 0 marks a box to ignore. A column of zeros is no score at all.
        if self._has_scores:
            rows = rows[rows["score"] != 0]
        else:
            rows["score"] = 1
        if not self._has_classes:
            rows["label"] = NO_CLASS
        return rows[np.argsort(rows["frame"], kind="stable")]


class MotWriter:
    """Appends rows to an open file. `write_mot` makes one."""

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
        rows[:, 0] = frames
        rows[:, 1] = ids
        rows[:, 2:6] = boxes
        rows[:, 6] = scores
        rows[:, 7] = classes
        rows[:, 4:6] -= rows[:, 2:4]
        self._stream.write(_LINE_FORMAT * len(rows) % tuple(rows.ravel().tolist()))


@contextmanager
def write_mot(path: Path) -> Iterator[MotWriter]:
    """The file appears only if the block ends well."""
    with atomic_file(path) as temporary, temporary.open("w", encoding="ascii", newline="\n") as stream:
        yield MotWriter(stream)
