"""Progress bars and notices for long work. Both go to standard error."""

import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")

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
        # A Dask worker runs its jobs in other threads.
        disable=not console.is_terminal or threading.current_thread() is not threading.main_thread(),
        speed_estimate_period=600,
    )


def track(items: Iterable[Item], description: str, total: float | None = None) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=description)


def spell_duration(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
