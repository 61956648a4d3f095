"""What a model says about itself."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ModelCard:
    """All that it takes, beside the tensors, to use a model."""

    name: str
    classes: tuple[str, ...]
    threshold: float
    model: dict[str, Any]
    pipeline: list[dict[str, Any]]
    """How an image is scaled and padded for the model."""
    image_size: tuple[int, int]
    """The typical height and width of the training images."""
    bird_sizes: tuple[float, float]
    """The longer side of the median bird's box in those images, and of one at the 98th percentile."""
    data: str
    """Where the data set lay."""
    seen: tuple[str, ...] = ()
    """Digests of the files that it, or the weights that it began from, were trained on."""
    grey_range: tuple[float, float] | None = None
    """The °C of black and of white, if the training images were made from temperatures."""
    signatures: tuple[str, ...] = ()
    """Of the pictures behind those files, so that it is not scored on their tiles or copies either."""
