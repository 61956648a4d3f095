"""What a model says about itself."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LabelCounts:
    """Of one split of a data set."""

    images: int
    birds: int
    model_labelled: int
    """So many of those birds were labelled by a model, and not by a person."""
    is_partial: bool = False
    """Only some of the birds in its images have a label."""
    is_augmented: bool = False
    """The counts include augmented copies."""


@dataclass(frozen=True)
class TrainingRecord:
    """How a model was taught, for the methods paragraph of a report."""

    train: LabelCounts
    val: LabelCounts
    weights: str
    """What the training began from."""
    labelling: str = ""
    """The data set's own sentences on how its labels were made."""
    steps: int = 0
    scores: dict[str, float] = field(default_factory=dict)
    """On the validation split after `steps`, by their names in history.csv."""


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
    training: TrainingRecord | None = None
    box_scale: float = 1
    """A box is this many times the size of its mask's, as in the boxes that the model was taught with."""
    is_ready: bool = True
    """False if the teaching that made it found that it needs corrections."""
