"""One pass of the picker over a video, with snapshots from which an interrupted pass continues."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mmhen.io.atomic import delete
from mmhen.io.digest import digest_of
from mmhen.io.footage import Footage, FootageFrame
from mmhen.io.thermal.sequence import is_sequence
from mmhen.jobs.chunks import ChunkStore
from mmhen.prepare.frames.keyframes import KeyFrameRule, Pick, Picker
from mmhen.prepare.frames.writer import PictureWriter
from mmhen.prepare.saved_work import is_written
from mmhen.progress import with_progress

_HELD_PIXELS = 150_000_000
"""With a count, most picks are soon withdrawn, so they wait in memory up to this: about 230 MB."""


class VideoScan:
    """Picks a video's key frames, and writes their pictures to `results`.

    A snapshot holds the picker's state after a number of frames. The pictures of all its picks are on the
    disk before it is saved, and stay there until the next snapshot is.

    Args:
        footage: The video.
        rule: How to pick.
        name: The start of each picture's name.
        suffix: The end of each picture's name.
        work: The folder for the saved work.
    """

    def __init__(self, footage: Footage, rule: KeyFrameRule, name: str, suffix: str, work: Path) -> None:
        self.results = work / "new"
        self.picker = Picker(rule, footage.info.size, footage.path)
        self.frames_read = 0
        self.last_time_s = 0.0
        self._last_digest = ""
        self._footage = footage
        self._snapshots = ChunkStore(work / "snapshots", ".npz")
        self._thread = ThreadPoolExecutor(1)
        most_held = _HELD_PIXELS // math.prod(footage.info.size) if rule.count else 0
        self._pictures = PictureWriter(self.results, name, suffix, most_held, self._thread)

    def run(self) -> dict[str, Pick]:
        """Do what is not yet saved. Returns the picks, by the names of their files."""
        self._restore()
        if self._snapshots.missing():
            info = self._footage.info
            total = info.frames or info.duration_s * info.fps
            left = max(total - self.frames_read, 0) or None
            frames = with_progress(self._remaining_frames(), self._footage.path.name, left)
            with self._thread:
                self._snapshots.fill(
                    ((frame, frame.index + 1) for frame in frames),
                    self._pick_and_save,
                    self.frames_read,
                    snapshots=True,
                    after_save=lambda: self._pictures.keep_only(self.picker.picks),
                )
        self.picker.finish()
        self._pictures.keep_only(self.picker.picks)
        return {self._pictures.path(pick).name: pick for pick in self.picker.picks}

    def _pick_and_save(self, path: Path, frames: Iterator[FootageFrame], _: float) -> None:
        """The picker works here, and not in `frames`, so that a half-changed state is never saved."""
        frame = None
        for frame in frames:
            picked, withdrawn = self.picker.offer(frame)
            if picked:
                self._pictures.add(frame, withdrawn)
            self.frames_read = frame.index + 1
        if frame:
            self.last_time_s = float(frame.time_s)
            self._last_digest = _frame_digest(frame)
        self._pictures.flush()
        np.savez(
            path,
            allow_pickle=False,
            frames_read=self.frames_read,
            last_time_s=self.last_time_s,
            last_digest=self._last_digest,
            **self.picker.state(),
        )

    def _restore(self) -> None:
        """Take up the last snapshot. If it is damaged or lacks a picture, the video is begun again."""
        if not (chunks := self._snapshots.chunks()):
            return
        last = chunks[-1]
        picker = Picker(self.picker.rule, self._footage.info.size, self._footage.path)
        try:
            with last.path.open("rb") as file:
                state = dict(np.load(file, allow_pickle=False))
            picker.restore(state)
        except (ValueError, LookupError, EOFError, BadZipFile):
            delete(self._snapshots.folder)
            return
        if last.stop == math.inf:
            picker.finish()
        if not all(is_written(self._pictures.path(pick)) for pick in picker.picks):
            delete(self._snapshots.folder)
            return
        self.picker = picker
        self.frames_read = int(state["frames_read"])
        self.last_time_s = float(state["last_time_s"])
        self._last_digest = str(state["last_digest"])

    def _remaining_frames(self) -> Iterator[FootageFrame]:
        """The frames after those that were read, numbered from the start of the file."""
        first_index = self.frames_read
        # Frames of a sequence can share one time, so they are counted.
        if first_index and not is_sequence(self._footage.path):
            frames = self._footage.decode(self.last_time_s)
            last = next(frames, None)
            # In a damaged file, a seek can give other frames than reading from the start does.
            if last and last.time_s == self.last_time_s and _frame_digest(last) == self._last_digest:
                return (replace(frame, index=index) for index, frame in enumerate(frames, first_index))
        return islice(self._footage.decode(), first_index, None)


def _frame_digest(frame: FootageFrame) -> str:
    return digest_of(frame.small_grey(4).tobytes())
