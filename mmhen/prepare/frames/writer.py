"""Writing the pictures of the picked frames."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future
from pathlib import Path

from mmhen.io.atomic import delete
from mmhen.io.footage import FootageFrame
from mmhen.io.image import write_image
from mmhen.io.thermal.sequence import SequenceFrame
from mmhen.io.thermal.stills import write_thermal_png
from mmhen.prepare.frames.keyframes import Pick
from mmhen.prepare.frames.names import frame_name


class PictureWriter:
    """Holds the newest pictures in memory, and writes the others.

    Args:
        folder: Where the pictures go. Nothing else may lie there.
        video: The start of each file's name.
        suffix: The end of each file's name.
        most_held: How many pictures may wait in memory.
        thread: Writes the files, so that decoding goes on meanwhile.
    """

    def __init__(self, folder: Path, video: str, suffix: str, most_held: int, thread: Executor) -> None:
        self._folder = folder
        self._video = video
        self._suffix = suffix
        self._most_held = most_held
        self._thread = thread
        self._writing: Future[None] | None = None
        self._held: dict[int, FootageFrame] = {}

    def path(self, frame: FootageFrame | Pick) -> Path:
        return self._folder / frame_name(self._video, frame.index, frame.time_s, self._suffix)

    def add(self, frame: FootageFrame, withdrawn: Pick | None) -> None:
        """A withdrawn pick that is on the disk stays there, since the last snapshot may still need it."""
        self._held[frame.index] = frame
        if withdrawn:
            self._held.pop(withdrawn.index, None)
        if len(self._held) > self._most_held:
            self._write_oldest()

    def flush(self) -> None:
        """Write every picture that is held, and wait until all are on the disk."""
        while self._held:
            self._write_oldest()
        self._wait()

    def keep_only(self, picks: Iterable[Pick]) -> None:
        """Delete every other file. Call `flush` first."""
        delete(*set(self._folder.glob("*")).difference(map(self.path, picks)))

    def _write_oldest(self) -> None:
        frame = self._held.pop(next(iter(self._held)))
        self._wait()
        if isinstance(frame, SequenceFrame):
            self._writing = self._thread.submit(write_thermal_png, self.path(frame), frame.grid)
        else:
            self._writing = self._thread.submit(write_image, self.path(frame), frame.pixels())

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()
