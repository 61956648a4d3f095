"""Progress bars and notices for long work. Both go to standard error."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
LOG_EVERY_S = 120

# No markup: file and class names may hold brackets.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
# Shared by all threads, since video is read in a thread of its own.
_listeners: list[Callable[[str], None]] = []


def status(message: str) -> None:
    """Say how the work is going. It says nothing about the results, so no report repeats it."""
    console.print(message)


def notice(message: str) -> None:
    """Tell the user at once something that bears on the results. `collect_notices` gets it too."""
    console.print(message)
    record_notice(message)


def record_notice(message: str) -> None:
    """Pass on a notice that was already printed, by a worker or by an earlier run."""
    for listener in list(_listeners):
        listener(str(message))


@contextmanager
def collect_notices(on_new: Callable[[list[str]], None] | None = None) -> Iterator[list[str]]:
    """Yield a list that gains each different notice of the block, for the report and the saved summary.

    Those of `map_jobs`'s workers are among them. `jobs.notices.saved_notices` keeps them for a resume.

    Args:
        on_new: Called with the list whenever it has grown.
    """
    notices: list[str] = []
    seen = set()

    def add(message: str) -> None:
        if message not in seen:
            seen.add(message)
            notices.append(message)
            if on_new:
                on_new(notices)

    _listeners.append(add)
    try:
        yield notices
    finally:
        _listeners.remove(add)


def progress_bar() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not (console.is_terminal and _in_main_thread()),
        speed_estimate_period=600,
    )


def with_progress(items: Iterable[Item], description: str, total: float | None = None) -> Iterator[Item]:
    """A bar in a terminal, and a line now and then in a log."""
    total = total or length_hint(items) or None
    logged = time.monotonic()
    with progress_bar() as bar:
        for done, item in enumerate(bar.track(items, total=total, description=description)):
            if time.monotonic() - logged > LOG_EVERY_S and not console.is_terminal and _in_main_thread():
                status(f"{description}: {done}" + (f" of {total:.0f}" if total else ""))
                logged = time.monotonic()
            yield item


def _in_main_thread() -> bool:
    """A Dask worker runs its jobs in other threads, and nobody watches its screen."""
    return threading.current_thread() is threading.main_thread()


def format_duration(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
