"""Reading and validating a model's card."""

import math
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from mmhen.imaging.fit import padded_size, resized_size
from mmhen.io.files import validate_record
from mmhen.io.image import MAX_PIXELS, MAX_SIDE
from mmhen.structures import ModelCard
from mmhen.structures.card import TrainingRecord

_Side = Annotated[int, Meta(gt=0, le=MAX_SIDE)]
_BirdSize = Annotated[float, Meta(ge=0, lt=2 * MAX_SIDE)]
_Celsius = Annotated[float, Meta(gt=-1e6, lt=1e6)]


class _StoredCard(msgspec.Struct, forbid_unknown_fields=True):
    """The fields of `ModelCard`, with their limits."""

    version: int
    name: str
    classes: Annotated[tuple[str, ...], Meta(min_length=1)]
    threshold: Annotated[float, Meta(gt=0, le=1)]
    model: dict[str, Any]
    pipeline: list[dict[str, Any]]
    image_size: tuple[_Side, _Side]
    bird_sizes: tuple[_BirdSize, _BirdSize]
    data: str
    seen: tuple[str, ...] = ()
    grey_range: tuple[_Celsius, _Celsius] | None = None
    signatures: tuple[str, ...] = ()
    training: TrainingRecord | None = None
    box_scale: Annotated[float, Meta(ge=0.5, le=2)] = 1
    is_ready: bool = True

    def __post_init__(self) -> None:
        if self.bird_sizes[0] > self.bird_sizes[1]:
            raise ValueError("`bird_sizes` must not decrease")
        if self.grey_range and self.grey_range[0] >= self.grey_range[1]:
            raise ValueError("`grey_range` must increase")
        if not _has_valid_sizes(self.pipeline, self.image_size):
            raise ValueError("`pipeline` and `image_size` give no valid input size")


def read_card(fields: Any, version: int, path: Path) -> ModelCard:
    """`fields` are the card's own and a `version`, which may not be newer than the one given."""
    stored = msgspec.structs.asdict(
        validate_record(fields, _StoredCard, version, path, "Use another copy of the file.")
    )
    del stored["version"]
    return ModelCard(**stored)


def _has_valid_sizes(pipeline: list[dict[str, Any]], image_size: tuple[int, int]) -> bool:
    try:
        resized = resized_size(pipeline, image_size)
        padded = padded_size(pipeline, resized)
        sizes = msgspec.convert([image_size, tuple(resized), tuple(padded)], list[tuple[_Side, _Side]])
    except (msgspec.ValidationError, TypeError, ValueError, LookupError, ArithmeticError):
        return False
    padding_shrinks = padded.height < resized.height or padded.width < resized.width
    return not padding_shrinks and all(math.prod(size) <= MAX_PIXELS for size in sizes)
