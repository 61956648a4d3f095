"""A model's card as it is stored. Nothing in a file is taken on trust."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.imaging.fit import padded_size, resized_size
from mmhen.io.files import check_version
from mmhen.io.image import MAX_PIXELS, MAX_SIDE
from mmhen.structures import ModelCard


def read_card(fields: Any, version: int, path: Path) -> ModelCard:
    """`fields` are the card's own and a `version`, which is refused if it is newer than that given."""
    try:
        fields = {**fields}
        check_version(fields.pop("version"), version, path)
        card = ModelCard(**fields)
        rows = ("classes", "image_size", "bird_sizes", "seen", *(("grey_range",) if card.grey_range else ()))
        card = replace(card, **{name: tuple(getattr(card, name)) for name in rows})  # type: ignore[arg-type]
        if _is_sound(card):
            return card
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        pass
    raise InputError(f"{path}: its description of the model is damaged. Use another copy.")


def _is_sound(card: ModelCard) -> bool:
    median, large = card.bird_sizes
    black, white = card.grey_range or (0, 1)
    inner = resized_size(card.pipeline, card.image_size)
    return (
        all(isinstance(text, str) for text in (card.name, card.data, *card.classes, *card.seen))
        and len(card.classes) > 0
        and isinstance(card.model, dict)
        and 0 < card.threshold <= 1
        and 0 <= median <= large < 2 * MAX_SIDE
        and -1e6 < black < white < 1e6
        and all(map(_is_size, (card.image_size, inner, outer := padded_size(card.pipeline, inner))))
        and all(after >= before for before, after in zip(inner, outer, strict=True))
    )


def _is_size(sides: tuple[int, int]) -> bool:
    return (
        all(type(side) is int and 0 < side <= MAX_SIDE for side in sides) and math.prod(sides) <= MAX_PIXELS
    )
