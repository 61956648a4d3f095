"""The look of every figure. Figures are made without pyplot, so they need no display."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from mmhen.io.atomic import atomic_file

PAGE_WIDTH = 7.0
"""Inches: the text width of a two-column journal page."""
PAGE_HEIGHT = 9.0
DPI = 300
# In characters. A longer line would crowd the panels off the page.
_MAX_TICK_LENGTH = 40
_MAX_LINE_LENGTH = 90

# Okabe and Ito's colours, dark ones first, then five of Paul Tol's. Line styles serve grey print.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#44AA99", "#999999"),
)
_LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = "os^DvPX"

# For names in Chinese, Japanese or Korean, as far as the computer has them.
_EAST_ASIAN_FONTS = ("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP")

# Without its date, the same figure is the same file. PNG's default compression is much slower.
_SAVING: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},
}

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
    "savefig.dpi": DPI,
    "svg.hashsalt": "mmhen",
    # Journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # A name with dollar signs is not a formula, whatever the user's matplotlibrc says.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "text.parse_math": False,
}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line(index: int) -> dict[str, Any]:
    """Keywords for `plot`."""
    return {"color": colour(index), "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)]}


def marker(index: int) -> dict[str, Any]:
    """Keywords for `plot`. Shapes and fills tell the series apart in grey print."""
    fill = "white" if index % 2 else colour(index)
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], "markerfacecolor": fill}


@contextmanager
def saved_figure(*paths: Path, height: float, width: float = PAGE_WIDTH) -> Iterator[Figure]:
    """Yield a figure to draw on, then write it to each path in the format of its suffix."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(font for font in _EAST_ASIAN_FONTS if font in installed)]
    with matplotlib.rc_context({**_STYLE, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        layout = ConstrainedLayoutEngine()
        figure = Figure(figsize=(width, height), layout=layout)
        yield figure
        _clean_labels(figure)
        # Once for all formats: a figure that kept the engine would be drawn twice for each.
        layout.execute(figure)
        figure.set_layout_engine(None)
        for path in paths:
            # In memory, since Matplotlib's PDF writer turns a full disk into an error of its own.
            drawn = io.BytesIO()
            kind = path.suffix[1:].lower()
            figure.savefig(drawn, format=kind, **_SAVING.get(kind, {}))
            with atomic_file(path) as temporary:
                temporary.write_bytes(drawn.getvalue())


def _clean_labels(figure: Figure) -> None:
    """Shorten long labels, and replace the control characters and surrogates that a file name may hold."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if (cleaned := [_clean_label(label, _MAX_TICK_LENGTH) for label in labels]) != labels:
            axis.set_ticklabels(cleaned)
    for text in figure.findobj(Text):
        text.set_text(_clean_label(text.get_text(), _MAX_LINE_LENGTH))


def _clean_label(text: str, max_length: int) -> str:
    lines = re.sub(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", "\ufffd", text).split("\n")
    half = max_length // 2
    return "\n".join(one if len(one) <= max_length else f"{one[: half - 1]}…{one[-half:]}" for one in lines)


def for_print(stem: Path) -> tuple[Path, Path]:
    """The paths of a figure as PNG and as PDF."""
    return stem.with_suffix(".png"), stem.with_suffix(".pdf")


def grid_rows(panels: int, across: int) -> int:
    return max(1, math.ceil(panels / across))


def grid(figure: Figure, panels: int, across: int) -> list[Axes]:
    rows = grid_rows(panels, across)
    return [figure.add_subplot(rows, min(panels, across), place + 1) for place in range(panels)]


def legend_below(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """In as many columns as the longest name allows."""
    columns = _legend_columns(names, figure.get_figwidth())
    figure.legend(handles, names, loc="outside lower center", ncols=columns)


def legend_height(names: Sequence[str], width: float = PAGE_WIDTH) -> float:
    """Inches to allow for `legend_below`."""
    return 0.2 * math.ceil(len(names) / _legend_columns(names, width))


def _legend_columns(names: Sequence[str], width: float) -> int:
    return min(max(1, int(width * 14 // (max(map(len, names)) + 8))), len(names))
