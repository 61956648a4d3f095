"""What a checkpoint and an exported model share."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.overlap import box_areas
from mmhen.imaging.ranking import downweight_duplicates
from mmhen.structures import Frame, Instances, ModelCard

PROPOSALS_PER_BIRD = 5
_WIDEST = 32

Item = TypeVar("Item")
Result = TypeVar("Result")


def candidate_limits(final: Any, proposals: Any = None) -> list[tuple[Any, str, float]]:
    """Each cap on candidates in a model's test settings, with the room that it should leave for a bird."""
    keys = {"max_per_img": 1, "top_k": 1, "nms_pre": 2}
    return [
        (settings, key, per_bird * times)
        for settings, per_bird in ((final, 1.25), (proposals or {}, PROPOSALS_PER_BIRD))
        for key, times in keys.items()
        if settings.get(key, -1) > 0
    ]


def bird_capacity(final: Any, proposals: Any = None) -> float:
    return min(
        (settings[key] / room for settings, key, room in candidate_limits(final, proposals)), default=math.inf
    )


class Model(ABC):
    """A `Detector` with no cap on the count. `capacity` is the flock for which its own limits leave room."""

    workers = 1
    """How many threads may call `detect` at once."""

    def __init__(self, card: ModelCard, capacity: float) -> None:
        self.card = card
        self.capacity = capacity
        self.classes = tuple(card.classes)
        self.threshold = card.threshold

    def detect(self, frame: Frame, min_score: float | None = None) -> Instances:
        """A frame that crowds the limits is run again with wider ones, until they yield no more birds."""
        min_score = self.threshold if min_score is None else min_score
        widen = 1
        earlier = math.inf
        while True:
            birds = self.run(frame.pixels, min(min_score, self.threshold), widen)
            sure = birds.above(max(self.threshold, 0.5))
            # An untrained model finds birds upon birds, at any limit.
            piled = box_areas(sure.boxes).sum() > 2 * math.prod(sure.size)
            count = len(birds.above(self.threshold))
            crowded = len(sure) > self.capacity * widen or count > 1.02 * earlier
            if not crowded or piled or widen >= _WIDEST:
                return downweight_duplicates(birds, self.threshold).above(min_score)
            widen = 2 * widen
            earlier = count

    @abstractmethod
    def run(self, pixels: np.ndarray, min_score: float, widen: int) -> Instances:
        """One pass, with each limit on candidates `widen` times the model's own."""


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """`map` on threads. Unlike an executor's own, it reads only a few items ahead.

    If `items` ends in an InputError, the results up to there come first.
    """
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for future in _submitted(pool, work, items):
            pending.append(future)
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Future[Result]]:
    try:
        for item in items:
            yield pool.submit(work, item)
    except InputError as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        yield failed
