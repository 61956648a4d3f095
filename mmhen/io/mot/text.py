"""Reads and writes MOT text. Each row is a box: frame, id, left, top, width, height, score, class."""

import math
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.atomic import atomic_file
from mmhen.io.mot.frame_files import frame_files, read_frame_rows
from mmhen.io.mot.rows import MAX_CLASSES, MAX_FRAME, ROW, read_rows
from mmhen.structures import Detections
from mmhen.structures.recording import LONGEST_S

NO_CLASS = -1
DEFAULT_THRESHOLD = 0.25
"""For boxes without ids. Detectors often save all down to 0.001, while a tracker has chosen among them."""
MAX_BOXES = 3000
"""In a frame. The tracker weighs every pair."""
_BASE_FRAME_LIMIT = 3_000_000
"""Empty frames take time too, so one wrong frame number must not make a file last for weeks."""
_EXTRA_FRAMES_PER_ROW = 1000
_BLOCK_FRAMES = 512
"""So many frames are in memory at a time."""
_MIN_STEPS = 20
"""So many even steps between frames show that a tool skipped frames, and are no chance."""
_LINE_FORMAT = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4g,%d,-1,-1\n"


class MotFile:
    """A checked file. Frame 1, or else 0, is at 0 s. Without `duration_s`, the last row is the end.

    The rows wait in a temporary file, so a file in any order and of any length takes little memory.
    `path` may also stand for YOLO's files of a video, as `frame_files` says.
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
        self.names: dict[int, str] = {}
        """What the file calls its classes."""
        files = frame_files(path)
        self.relative = bool(files)
        """Its boxes are in a frame of `FRAME_SIDE`, and not in pixels."""
        batches = ((rows, True) for rows in read_frame_rows(files)) if files else read_rows(path, self.names)
        for rows, has_classes in batches:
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
        self._check_boxes()
        if files:
            self._first_frame = min(self._first_frame, files[0][0])
            last = files[-1][0]
        self.has_every_frame = len(files) > last - self._first_frame >= 0
        """Frames without a bird have a file too, so the last file is the end."""
        self.step = 1 if self.has_every_frame else self._find_step()
        """The tool looked at one in so many frames."""
        self._first_step = self._first_frame + (last - self._first_frame) % self.step
        self.rows_end_s = max(0, last - self._first_step + self.step) / fps
        self.duration_s = self.rows_end_s if duration_s is None else duration_s
        if duration_s is None and not count:
            cause = (
                "has no rows. If nothing was detected, give the length of the footage with "
                f"{option_name('duration_s')}."
            )
            raise InputError(cause, code="empty", path=path, option="duration_s")
        if duration_s is None and last > _BASE_FRAME_LIMIT + _EXTRA_FRAMES_PER_ROW * count:
            cause = (
                f"has frame {last:,}, but only {count:,} rows. Check that row. If it is right, give the "
                f"length of the footage with {option_name('duration_s')}."
            )
            raise InputError(cause, code="too_large", path=path, option="duration_s")
        if len(self) > MAX_FRAME or self.duration_s > LONGEST_S:
            cause = (
                f"would last more than a year, or more than {MAX_FRAME:,} frames. Check "
                f"{option_name('fps')}, and that {option_name('duration_s')} is in seconds."
            )
            raise InputError(cause, code="too_large", path=self.path)

    def __len__(self) -> int:
        return max(1, math.ceil(self.duration_s * self.fps - 1e-6))

    def blocks(self) -> Iterator[np.ndarray]:
        """All rows as `ROW`, in order of their frames. No frame is split."""
        return map(self._load, sorted(self._byte_ranges))

    def frames(self, from_s: float = 0) -> Iterator[Detections]:
        """The frames, empty ones too, with the file's class numbers and ids. Some may precede `from_s`."""
        end = self._first_frame + len(self)
        for start in range(
            int(max(0, from_s) * self.fps) // _BLOCK_FRAMES * _BLOCK_FRAMES, end, _BLOCK_FRAMES
        ):
            stop = min(start + _BLOCK_FRAMES, end)
            rows = self._load(start // _BLOCK_FRAMES)
            rows = rows[rows["frame"] < stop]
            first = max(start, self._first_step)
            first += (self._first_step - first) % self.step
            numbers = np.arange(first, max(stop, first) + self.step, self.step)
            edges = (numbers - self._first_frame) / self.fps
            edges[numbers == self._first_step] = 0
            edges[numbers >= end] = self.duration_s
            counts = np.diff(np.searchsorted(rows["frame"], numbers))
            birds = (rows[name].copy() for name in ("box", "score", "label", "id"))
            yield Detections.of_boxes(edges[:-1], edges[1:], counts, *birds)

    def gaps(self, min_s: float, min_score: float = -math.inf) -> np.ndarray:
        """The start and end of each stretch of at least `min_s` in which no box reaches `min_score`."""
        gaps = []
        reached_s = 0.0
        for rows in self.blocks():
            times = (np.unique(rows["frame"][rows["score"] >= min_score]) - self._first_frame) / self.fps
            ends = np.r_[reached_s, times + self.step / self.fps]
            between = np.column_stack([ends[:-1], times])
            gaps.append(between[times - ends[:-1] >= max(min_s, self.step / self.fps) - 1e-6])
            reached_s = ends[-1]
        spans = np.minimum(np.concatenate([*gaps, [[reached_s, self.duration_s]]]), self.duration_s)
        return spans[spans[:, 1] - spans[:, 0] >= min_s - 1e-6]

    def _find_step(self) -> int:
        steps = Counter[int]()
        previous = np.zeros(0, np.int32)
        # Boxes to ignore show too that their frame was looked at.
        for block in sorted(self._byte_ranges):
            frames = np.r_[previous, np.unique(self._read(block)["frame"])]
            steps.update(np.diff(frames).tolist())
            if steps[1]:
                return 1
            previous = frames[-1:]
        step = math.gcd(*steps)
        return step if steps[step] >= _MIN_STEPS else 1

    def _check_boxes(self) -> None:
        if 0 < max(self.extent) < 2:
            cause = "its boxes seem to be in fractions of the frame's size. Write them in pixels."
            raise InputError(cause, code="malformed", path=self.path)
        if len(self.classes) > MAX_CLASSES:
            cause = f"has more than {MAX_CLASSES} classes. Check that its eighth column is the class."
            raise InputError(cause, code="too_large", path=self.path)
        if any(map(self._has_too_many_boxes, self._byte_ranges)):
            cause = (
                f"has more than {MAX_BOXES:,} boxes in one frame. Check that its first column is the frame, "
                "or save it with a higher score threshold."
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

    def _read(self, block: int) -> np.ndarray:
        content = bytearray()
        for offset, length in self._byte_ranges.get(block, ()):
            self._spool.seek(offset)
            content += self._spool.read(length)
        return np.frombuffer(content, ROW)

    def _load(self, block: int) -> np.ndarray:
        rows = self._read(block)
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
