"""Reads the frames of a batch from any position, exactly as a reading from its start would give them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from mmhen.errors import InputError, Problem
from mmhen.io.atomic import atomic_file
from mmhen.io.footage import Footage
from mmhen.io.thermal import ThermalReader
from mmhen.io.thermal.state import ReaderState
from mmhen.io.video.reader import is_video
from mmhen.structures import Instances, ThermalFrame
from mmhen.temperature.batch import Batch
from mmhen.temperature.unobserved import FactsRecorder


@dataclass(frozen=True)
class Step:
    """A frame with its birds and the reader's state after it, or the problems of a file."""

    next_position: float
    frame: ThermalFrame | None = None
    birds: Instances | None = None
    state: ReaderState | None = None
    problems: dict[str, list[Problem]] = field(default_factory=dict)
    facts: str = ""
    """What a video's picture is like, from `FactsRecorder`."""


@dataclass(frozen=True)
class BatchReader:
    """A frame's scale is checked against the frames before it, so reading starts from a saved state.

    Without a state that fits, the earlier frames are read again.
    """

    batch: Batch
    reader: ThermalReader
    state_file: Path
    labelled_birds: Callable[[ThermalFrame], Instances]
    """An InputError from this ends the frame's file, as damage does."""

    def read(self, start: float, stop: float) -> Iterator[Step]:
        """The steps at the positions from `start` up to, but not including, `stop`."""
        for position, step in self._read_from(*self._load_state(start)):
            if position >= stop:
                return
            if step.next_position > start:
                yield step

    def save_state(self, step: Step) -> None:
        """Call this once the readings of that frame are saved."""
        assert step.state
        with atomic_file(self.state_file) as temporary:
            temporary.write_bytes(b"%d\n" % step.next_position + step.state.to_bytes())

    def _load_state(self, start: float) -> tuple[int, ReaderState | None]:
        """A position no later than `start`, and the state there."""
        try:
            heading, data = self.state_file.read_bytes().split(b"\n", 1)
            position = int(heading)
        except (OSError, ValueError):
            return 0, None
        state = ReaderState.from_bytes(data) if 0 < position <= start else None
        return (position, state) if state else (0, None)

    def _read_from(self, position: int, state: ReaderState | None) -> Iterator[tuple[float, Step]]:
        is_footage = self.batch.is_footage
        first_file = 0 if is_footage else position
        for place, (name, path) in islice(enumerate(self.batch.files.items()), first_file, None):
            position = position if is_footage else place
            recorder = FactsRecorder() if is_video(path) else None
            try:
                if recorder and state and state.time_s is not None:
                    recorder.catch_up(path, self.reader.sample_fps, state.time_s)
                for frame, after in self.reader.read_with_state(path, name, state):
                    position = place if frame.index is None else frame.index
                    facts = recorder.record(frame.pixels, frame.time_s or 0) if recorder else ""
                    yield position, Step(position + 1, frame, self.labelled_birds(frame), after, facts=facts)
                    position += 1
            except InputError as error:
                next_position = math.inf if is_footage else place + 1
                yield position, Step(next_position, problems={name: list(error.problems)})
            state = None


def count_frames(batch: Batch, sample_fps: float | None, start: float = 0) -> int | None:
    """About how many frames are measured from a position on, or None if that is not known."""
    if not batch.is_footage:
        return len(batch.files) - int(start)
    (path,) = batch.files.values()
    if not is_video(path):
        return None
    footage = Footage(path)
    try:
        return footage.count_samples(sample_fps, start / (footage.info.fps or math.inf))
    except InputError:
        return None
