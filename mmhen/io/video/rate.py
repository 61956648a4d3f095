"""The frame rate that the user gives for bare streams, which have no timestamps.

A command opens its videos in many places and threads, so the rate holds for the whole process while it runs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, TypeVar

from msgspec import Meta

from mmhen.options import Options, option

FrameRate = Annotated[float, Meta(ge=0.0001, le=1000, description="frames per second")]


class RateOptions(Options):
    fps: FrameRate | None = option(
        "The frame rate of videos that have no timestamps, such as .h264 files.", default=None
    )


_rate: float | None = None
Chosen = TypeVar("Chosen", bound=RateOptions)
Result = TypeVar("Result")


def given_rate() -> float | None:
    return _rate


@contextmanager
def at_rate(fps: float | None) -> Iterator[None]:
    """Read bare streams at `fps` until the block ends. Videos with timestamps keep their own times."""
    global _rate
    earlier = _rate
    _rate = fps
    try:
        yield
    finally:
        _rate = earlier


def with_given_rate(run: Callable[[Chosen], Result]) -> Callable[[Chosen], Result]:
    """Run a workflow at the rate in its options."""

    @wraps(run)
    def run_at_rate(options: Chosen) -> Result:
        with at_rate(options.fps):
            return run(options)

    return run_at_rate
