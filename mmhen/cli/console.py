"""What the commands print. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

_console = Console(markup=False, emoji=False, highlight=False)


def say(message: str = "") -> None:
    _console.print(message, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """The first column is set left and the others right. No cell is cut to fit the terminal."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, name in enumerate(header):
        table.add_column(name, justify="right" if column else "left")
    for row in rows:
        table.add_row(*map(str, row))
    if title:
        say(title)
    width = _console.measure(table, options=_console.options.update_width(10_000)).maximum
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
    say()
