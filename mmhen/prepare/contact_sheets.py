"""Labelled images to look over: a data set's contact sheet, and the pairs that leak between its splits."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.imaging.draw import draw_instances
from mmhen.io.image import write_image
from mmhen.io.labels import load_pixels
from mmhen.io.tables import write_rows
from mmhen.prepare.audit.duplicates import Pair
from mmhen.report.html import write_report
from mmhen.report.tables import Picture, Section
from mmhen.structures import SPLITS, LabelledImage, LabelSet

PAIRS_SHOWN = 60
_CELL, _COLUMNS, _GAP, _CAPTION = 480, 4, 8, 24
_ROWS = {"train": 4, "val": 2, "test": 2}


def write_contact_sheet(labels: LabelSet, path: Path) -> None:
    """A sample of each split that shows every class it has."""
    rows = []
    for split in SPLITS:
        sample = _sample(labels.of_split(split).images, _ROWS[split] * _COLUMNS)
        rows += [sample[start : start + _COLUMNS] for start in range(0, len(sample), _COLUMNS)]
    write_image(path, _sheet(rows, labels.classes))


def write_leaks(labels: LabelSet, leaks: Sequence[Pair], page: Path, sheet: Path, summary: str) -> None:
    """A CSV `sheet` of every pair, and an HTML `page` with some of them side by side."""
    pairs = [(labels.images[leak.first], labels.images[leak.second], leak.reason) for leak in leaks]
    rows = [(one.name, str(one.split), other.name, str(other.split), why) for one, other, why in pairs]
    write_rows(sheet, ("file_name", "split", "other_file_name", "other_split", "reason"), rows)
    with tempfile.TemporaryDirectory(dir=page.parent) as scratch:
        pictures = []
        for place in _spread(len(pairs), PAIRS_SHOWN):
            one, other, why = pairs[place]
            write_image(path := Path(scratch) / f"{place}.jpg", _sheet([[one, other]], labels.classes))
            pictures.append(
                Picture(path, f"{one.name} ({one.split}) and {other.name} ({other.split}): {why}.")
            )
        heading = (
            "The pairs" if len(pictures) == len(pairs) else f"{len(pictures)} of the pairs in {sheet.name}"
        )
        write_report(
            page, "Leaks between splits", [Section(heading, pictures=pictures)] if pairs else [], summary
        )


def _spread(count: int, wanted: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, wanted)).round().astype(int).tolist()


def _sample(images: Sequence[LabelledImage], wanted: int) -> list[LabelledImage]:
    # One image of each class and one with a bare box come first: those are where slips hide.
    first: dict[object, int] = {}
    for place, image in enumerate(images):
        for kind in {*image.instances.labels.tolist(), *(["box"] if None in image.instances.masks else [])}:
            first.setdefault(kind, place)
    places = list(dict.fromkeys([*sorted(first.values()), *_spread(len(images), wanted)]))
    return [images[place] for place in sorted(places[:wanted])]


def _sheet(rows: Sequence[Sequence[LabelledImage]], classes: Sequence[str]) -> np.ndarray:
    def height(image: LabelledImage) -> int:
        return math.ceil(_CELL * image.instances.size.height / max(image.instances.size))

    tops = np.cumsum([_GAP, *(max(map(height, row)) + _CAPTION + _GAP for row in rows)]).tolist()
    sheet = Image.new("RGB", (max(map(len, rows)) * (_CELL + _GAP) + _GAP, tops[-1]), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, top in zip(rows, tops, strict=False):
        for column, image in enumerate(row):
            left, size = _GAP + column * (_CELL + _GAP), image.instances.size
            drawn = Image.fromarray(draw_instances(load_pixels(image), image.instances, classes))
            shown = drawn.resize((math.ceil(_CELL * size.width / max(size)), height(image)), reducing_gap=2)
            sheet.paste(shown, (left, top + _CAPTION))
            name = image.name if len(image.name) <= 50 else f"{image.name[:32]}...{image.name[-15:]}"
            pen.text((left, top + 4), f"{image.split}: {name}", "black", font)
    return np.asarray(sheet)
