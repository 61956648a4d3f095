"""The look of every figure. Figures are made without pyplot, so they need no display."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from mmhen.io.files import atomic_file

PAGE_WIDTH = 7.0
"""Inches: the text width of a two-column journal page."""

# Okabe and Ito's colours, dark ones first. Line styles keep the lines apart in grey print.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINES = ("-", "--", "-.", ":")

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "savefig.dpi": 300,
    # Journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line(index: int) -> dict[str, Any]:
    """Keywords for `plot` that tell the first 28 lines apart."""
    return {"color": colour(index), "linestyle": _LINES[index % len(_LINES)]}


@contextmanager
def saved_figure(*paths: Path, height: float, width: float = PAGE_WIDTH) -> Iterator[Figure]:
    """Yield a figure to draw on, then write it to each path in the format of its suffix."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        for path in paths:
            with atomic_file(path) as temporary:
                figure.savefig(temporary)
