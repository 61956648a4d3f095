"""Pages that stand alone: one file, with its style and pictures inside."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import Image

from mmhen import __version__
from mmhen.io.files import write_text
from mmhen.report.tables import Section

_WIDEST = 2100


def write_report(
    path: Path, title: str, sections: Sequence[Section], summary: str = "", gallery_rem: int = 11
) -> None:
    """Every value is escaped. `gallery_rem` is the least width of a gallery's pictures."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mmhen.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(embedded=_embedded, shown_width=_shown_width)
    page = pages.get_template("report.html").render(
        title=title, sections=sections, summary=summary, gallery_rem=gallery_rem, version=__version__
    )
    write_text(path, page)


def _shown_width(path: Path) -> int:
    """In CSS pixels. All figures get one scale, so that their lettering has one size."""
    with Image.open(path) as picture:
        return round(min(picture.width, _WIDEST) * 0.46)


def _embedded(path: Path) -> str:
    """A picture as a data URL. WebP keeps a page of print-sized figures small enough to mail."""
    packed = io.BytesIO()
    with Image.open(path) as picture:
        picture.thumbnail((_WIDEST, 16_000))
        picture.convert("RGB").save(packed, "WEBP", quality=88, method=2)
    return "data:image/webp;base64," + base64.b64encode(packed.getvalue()).decode("ascii")
