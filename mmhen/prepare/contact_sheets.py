"""Labelled images side by side, for a person to look over."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.imaging.draw import draw_instances
from mmhen.io.image import write_image
from mmhen.io.labels import load_pixels
from mmhen.structures import SPLITS, LabelledImage, LabelSet

_COLUMNS = 4
_ROWS = {"train": 4, "val": 2, "test": 2}
_CELL_PX = 480
_GAP_PX = 8
_CAPTION_PX = 24


def write_contact_sheet(labels: LabelSet, path: Path) -> None:
    """A sample of each split that shows every class it has."""
    rows = []
    for split in SPLITS:
        sample = _sample(labels.of_split(split).images, _ROWS[split] * _COLUMNS)
        rows += [sample[start : start + _COLUMNS] for start in range(0, len(sample), _COLUMNS)]
    write_image(path, draw_grid(rows, labels.classes))


def evenly_spaced(count: int, wanted: int) -> list[int]:
    """Up to `wanted` indexes into `count` items."""
    return np.linspace(0, count - 1, min(count, wanted)).round().astype(int).tolist()


def _sample(images: Sequence[LabelledImage], wanted: int) -> list[LabelledImage]:
    # One image of each class and one with a bare box come first, since mistakes are likeliest there.
    first: dict[object, int] = {}
    for number, image in enumerate(images):
        for kind in {*image.instances.labels.tolist(), *(["box"] if None in image.instances.masks else [])}:
            first.setdefault(kind, number)
    numbers = list(dict.fromkeys([*sorted(first.values()), *evenly_spaced(len(images), wanted)]))
    return [images[number] for number in sorted(numbers[:wanted])]


def draw_grid(rows: Sequence[Sequence[LabelledImage]], classes: Sequence[str]) -> np.ndarray:
    """One picture of all the images, each with its labels, split and name."""
    heights = (max(_cell_size(image)[1] for image in row) + _CAPTION_PX + _GAP_PX for row in rows)
    tops = np.cumsum([_GAP_PX, *heights]).tolist()
    sheet = Image.new("RGB", (max(map(len, rows)) * (_CELL_PX + _GAP_PX) + _GAP_PX, tops[-1]), "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(14)
    for row, top in zip(rows, tops, strict=False):
        for column, image in enumerate(row):
            left = _GAP_PX + column * (_CELL_PX + _GAP_PX)
            drawn = Image.fromarray(draw_instances(load_pixels(image), image.instances, classes))
            sheet.paste(drawn.resize(_cell_size(image), reducing_gap=2), (left, top + _CAPTION_PX))
            name = image.name if len(image.name) <= 50 else f"{image.name[:32]}...{image.name[-15:]}"
            draw.text((left, top + 4), f"{image.split}: {name}", "black", font)
    return np.asarray(sheet)


def _cell_size(image: LabelledImage) -> tuple[int, int]:
    """Its width and height on the sheet."""
    size = image.instances.size
    return math.ceil(_CELL_PX * size.width / max(size)), math.ceil(_CELL_PX * size.height / max(size))
