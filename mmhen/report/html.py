"""Pages that stand alone: one file, with its style and pictures inside."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import Image

from mmhen import __version__
from mmhen.io.files import write_text
from mmhen.report.tables import Callout, Section

_MAX_WIDTH_PX = 2100


def write_report(
    path: Path,
    title: str,
    sections: Sequence[Section],
    summary: str = "",
    gallery_rem: int = 11,
    callouts: Sequence[Callout] = (),
) -> None:
    """Every value is escaped. `gallery_rem` is the least width of a gallery's pictures."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mmhen.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(embedded=_data_url, shown_width=_shown_width)
    page = environment.get_template("report.html").render(
        title=title,
        sections=sections,
        summary=summary,
        gallery_rem=gallery_rem,
        callouts=callouts,
        version=__version__,
    )
    write_text(path, page)


def _shown_width(path: Path) -> int:
    """In CSS pixels. All figures get one scale, so that their lettering has one size."""
    with Image.open(path) as picture:
        return round(min(picture.width, _MAX_WIDTH_PX) * 0.46)


def _data_url(path: Path) -> str:
    """A picture as a data URL. WebP keeps a page of print-sized figures small enough to mail."""
    encoded = io.BytesIO()
    with Image.open(path) as picture:
        picture.thumbnail((_MAX_WIDTH_PX, 16_000))
        picture.convert("RGB").save(encoded, "WEBP", quality=88, method=0)
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode("ascii")
