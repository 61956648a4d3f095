"""Progress bars and notices for long work. Both go to standard error."""

import threading
import time
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
LOG_EVERY_S = 120

# No markup: file and class names may hold brackets.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def notice(message: str) -> None:
    """Tell the user something that should not wait for the end of the command."""
    console.print(message)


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
                notice(f"{description}: {done}" + (f" of {total:.0f}" if total else ""))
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
