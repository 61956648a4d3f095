"""Pages that stand alone: one file, with its style and pictures inside."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from mmhen import __version__
from mmhen.io.files import write_text

_WIDEST = 2100


def write_page(path: Path, template: str, title: str, **values: Any) -> None:
    """Fill one of `templates/`, which extend `base.html`. Every value is escaped."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("mmhen.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(embedded=_embedded, shown_width=_shown_width)
    write_text(path, pages.get_template(template).render(title=title, version=__version__, **values))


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
