"""The time that a teaching has left."""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from mmhen.progress import format_duration, status, with_progress
from mmhen.teach.birds.status import Status, write_status

Item = TypeVar("Item")

LOADING = "Loading the models"
DESCRIBING = "Looking at the frames"
LABELLING = "Labelling the frames"
TRAINING = "Training"
CHECKING = "Checking the model"

_WRITE_EVERY_S = 1
_PRIOR_S = 10
"""Until this much of the plan is done, the machine is taken to be near the plan's speed."""


class Timer:
    """Each stage has a planned time. The pace of the stages so far tells what the rest will take."""

    def __init__(self, status_path: Path) -> None:
        self._path = status_path
        self._planned_s: dict[str, float] = {}
        self._stage = LOADING
        self._done = 0.0
        self._worked_s = 0.0
        """Of the plan, by this process. Work that an earlier one saved takes no time."""
        self._began = time.monotonic()
        self._written = 0.0
        self._write()

    def plan(self, seconds: Mapping[str, float]) -> None:
        """In the order of the stages."""
        self._planned_s = dict(seconds)
        self._began = time.monotonic()

    def begin(self, stage: str, done: float = 0) -> None:
        self._stage = stage
        self._done = done
        status(f"{stage}. About {format_duration(self._seconds_left())} left in total.")
        self._write()

    def advance(self, done: float) -> None:
        """`done` is the share of the present stage. A leap is work that was saved earlier."""
        self._worked_s += min(done - self._done, 0.25) * self._planned_s[self._stage]
        self._done = done
        if time.monotonic() - self._written > _WRITE_EVERY_S:
            self._write()

    def track(self, stage: str, items: Sequence[Item], total: int) -> Iterator[Item]:
        """The items that are left of `total`."""
        self.begin(stage, 1 - len(items) / total)
        for item in with_progress(items, stage):
            yield item
            self.advance(self._done + 1 / total)

    def _plan_left_s(self) -> float:
        stages = list(self._planned_s)
        later = stages[stages.index(self._stage) + 1 :]
        return (1 - self._done) * self._planned_s[self._stage] + sum(map(self._planned_s.__getitem__, later))

    def _seconds_left(self) -> float:
        pace = (time.monotonic() - self._began + _PRIOR_S) / (self._worked_s + _PRIOR_S)
        return pace * self._plan_left_s()

    def _write(self) -> None:
        self._written = time.monotonic()
        if self._stage not in self._planned_s:
            write_status(self._path, Status("running", self._stage))
            return
        share = 1 - self._plan_left_s() / sum(self._planned_s.values())
        write_status(self._path, Status("running", self._stage, round(share, 3), round(self._seconds_left())))
