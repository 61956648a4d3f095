"""The one loop from frames to detections."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

from mmhen.errors import InputError
from mmhen.imaging.bird_grids import BirdGrids
from mmhen.inference.key_frames import JudgedFrame, Stretch, StretchDetector
from mmhen.inference.scaling.monitor import ScaleMonitor
from mmhen.inference.views import ViewModel, for_video
from mmhen.structures import Detector, Frame, Instances

AnyFrame = TypeVar("AnyFrame", bound=Frame)
Judged = TypeVar("Judged", bound=JudgedFrame)
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Detected(Generic[AnyFrame]):
    frame: AnyFrame
    birds: Instances | None
    """None if the frame was skipped."""
    output: Any = None
    """What the loop's `then` returned."""


class DetectionLoop:
    """Runs a model on several threads, while the caller's thread reads frames and takes the results in order.

    It reads only a few frames ahead, so the frames may be a stream without end.

    Args:
        detector: The model. With None, every frame is skipped.
        threshold: The lowest score that is kept. The default is the model's own.
        skip: Says which frames the model need not see.
        then: More work on a frame and its birds, which runs on the model's threads too.
    """

    def __init__(
        self,
        detector: Detector | None,
        threshold: float | None = None,
        *,
        skip: Callable[[Any], bool] = lambda _: False,
        then: Callable[[Any, Instances], Any] = lambda *_: None,
    ) -> None:
        self.detector = detector
        self.video_detector = detector and for_video(detector)
        self.threshold = threshold
        self.monitor = ScaleMonitor.of(detector)
        self._skip = skip
        self._then = then

    def run(self, frames: Iterable[AnyFrame]) -> Iterator[Detected[AnyFrame]]:
        """For a video's frames. If `frames` ends in an InputError, the results up to there come first."""
        return map(self._monitored, self._map(partial(self._detect, self.video_detector), frames))

    def run_stills(self, readers: Iterable[Callable[[], Frame]]) -> Iterator[Detected[Frame] | InputError]:
        """Each reader is called on one of the model's threads. A frame that fails gives its error."""
        for outcome in self._map(self._read_and_detect, readers):
            yield outcome if isinstance(outcome, InputError) else self._monitored(outcome)

    def run_stretches(
        self, stretches: Iterable[Stretch[Judged]]
    ) -> Iterator[tuple[Judged, BirdGrids | None]]:
        """Each frame with its birds, which have no masks yet. `video_detector` must be a `ViewModel`."""
        assert isinstance(self.video_detector, ViewModel)
        detector = StretchDetector(self.video_detector, self.threshold or self.video_detector.threshold)
        for frame, birds in chain.from_iterable(self._map(detector.detect, stretches)):
            if self.monitor and birds is not None:
                self.monitor.see(frame.name, birds)
            yield frame, birds

    def finish(self) -> None:
        """Call this after the last frame, to hear whether the birds had the size that the model knows."""
        if self.monitor:
            self.monitor.finish()

    def _detect(self, detector: Detector | None, frame: AnyFrame) -> Detected[AnyFrame]:
        if detector is None or self._skip(frame):
            return Detected(frame, None)
        birds = detector.detect(frame, self.threshold)
        return Detected(frame, birds, self._then(frame, birds))

    def _read_and_detect(self, read: Callable[[], Frame]) -> Detected[Frame] | InputError:
        try:
            return self._detect(self.detector, read())
        except InputError as error:
            return InputError(*error.problems)  # without its traceback, which holds the pixels

    def _monitored(self, detected: Detected[AnyFrame]) -> Detected[AnyFrame]:
        if self.monitor and detected.birds is not None:
            self.monitor.see(detected.frame.name, detected.birds)
        return detected

    def _map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return map_in_order(work, items, getattr(self.detector, "workers", 1))


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """As `map`, on several threads. It takes only a few items ahead."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for future in _submit_all(pool, work, items):
            pending.append(future)
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _submit_all(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Future[Result]]:
    try:
        for item in items:
            yield pool.submit(work, item)
    except InputError as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        yield failed
