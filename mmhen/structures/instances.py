"""The birds of one image, labelled or predicted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from mmhen.errors import InputError
from mmhen.structures.classes import UNSURE_LABEL
from mmhen.structures.mask import Mask, Size

if TYPE_CHECKING:
    import pandas as pd
    from PIL import Image

UNSURE = -1
"""The label of a bird whose class nobody could tell. It is ignored for every class."""


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Instances:
    """The birds of one image, as parallel arrays with a row for each bird. Create one with `Instances.of`.

    Example:
        >>> import mmhen
        >>> birds = mmhen.load_model("hens.onnx").predict("pen.jpg")
        >>> birds[0].score == max(bird.score for bird in birds)
        True
        >>> large = birds[birds.areas > 100]
    """

    size: Size
    boxes: np.ndarray
    """(n, 4) left, top, right, bottom, in pixels."""
    labels: np.ndarray
    """Indexes into the class names, or `UNSURE`."""
    masks: tuple[Mask | None, ...]
    """None where only a box was drawn."""
    scores: np.ndarray
    """A model's confidence; 1 for labels."""
    ignored: np.ndarray
    """Counts neither for nor against a model: a COCO crowd, or an unsure bird."""
    model_labelled: np.ndarray
    """A label that a model drew."""
    classes: tuple[str, ...] = ()
    """The class names, if these are a model's birds. Labelled birds have theirs in their `LabelSet`."""
    read_image: Callable[[], np.ndarray] | None = None
    """Gives the image that `plot` draws on."""

    @classmethod
    def of(
        cls,
        size: tuple[int, int],
        labels: ArrayLike = (),
        masks: Sequence[Mask | None] | None = None,
        boxes: ArrayLike | None = None,
        scores: ArrayLike = 1.0,
        ignored: ArrayLike = False,
        model_labelled: ArrayLike = False,
    ) -> "Instances":
        """Boxes default to the masks' own. A single score or flag stands for every bird."""
        labels = np.asarray(labels, dtype=np.int64)
        count = len(labels)
        masks = (None,) * count if masks is None else tuple(masks)
        if boxes is None:
            boxes = [mask.box for mask in masks if mask is not None]
        boxes = np.asarray(boxes, dtype=np.float64).reshape(-1, 4)
        if not len(masks) == len(boxes) == count:
            raise ValueError(f"{count} labels, {len(masks)} masks and {len(boxes)} boxes")
        return cls(
            Size(int(size[0]), int(size[1])),
            boxes,
            labels,
            masks,
            np.full(count, scores, dtype=np.float64),
            np.full(count, ignored, dtype=bool) | (labels == UNSURE),
            np.full(count, model_labelled, dtype=bool),
        )

    def __len__(self) -> int:
        return len(self.labels)

    @overload
    def __getitem__(self, keep: int | np.integer) -> "Instance": ...

    @overload
    def __getitem__(self, keep: np.ndarray | Sequence[int] | slice) -> "Instances": ...

    def __getitem__(self, keep: Any) -> "Instances":
        """A number gives one bird. A slice, a list of numbers or a boolean array gives several."""
        rows = np.arange(len(self))[keep]
        kind = Instances if rows.ndim else Instance
        rows = np.atleast_1d(rows)
        return kind(
            self.size,
            self.boxes[rows],
            self.labels[rows],
            tuple(self.masks[row] for row in rows),
            self.scores[rows],
            self.ignored[rows],
            self.model_labelled[rows],
            self.classes,
            self.read_image,
        )

    def __iter__(self) -> Iterator["Instance"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in Counter(self.class_names).items())
        return f"<Instances in {self.size.width}×{self.size.height}: {counts or 'no birds'}>"

    @property
    def class_names(self) -> list[str]:
        """Each bird's class."""
        names = dict(enumerate(self.classes)) | {UNSURE: UNSURE_LABEL}
        return [names.get(label, f"class {label}") for label in self.labels.tolist()]

    @property
    def areas(self) -> np.ndarray:
        """Each mask's area in pixels, or NaN where there is only a box."""
        return np.array([np.nan if mask is None else mask.area for mask in self.masks], dtype=np.float64)

    @property
    def has_mask(self) -> np.ndarray:
        return np.array([mask is not None for mask in self.masks], dtype=bool)

    def above(self, threshold: float) -> "Instances":
        return self[self.scores >= threshold]

    def renumbered(self, old: Sequence[str], new: Sequence[str]) -> "Instances":
        """Labels that index `new` where they indexed `old`."""
        labels = [UNSURE if label == UNSURE else new.index(old[label]) for label in self.labels]
        return replace(
            self, labels=np.array(labels, dtype=np.int64), classes=tuple(new) if self.classes else ()
        )

    def to_dataframe(self) -> "pd.DataFrame":
        """Make a table of the birds.

        Returns:
            A pandas DataFrame with one row for each bird, with its class, its score, its box and the area of
            its mask in pixels.

        Example:
            >>> import mmhen
            >>> list(mmhen.load_model("hens.onnx").predict("pen.jpg").to_dataframe())
            ['class_name', 'score', 'left', 'top', 'right', 'bottom', 'area_px']
        """
        import pandas as pd

        box = dict(zip(("left", "top", "right", "bottom"), self.boxes.T, strict=True))
        names = pd.Series(self.class_names, dtype=str)
        return pd.DataFrame({"class_name": names, "score": self.scores, **box, "area_px": self.areas})

    def plot(self, image: np.ndarray | None = None, *, captions: bool = True) -> "Image.Image":
        """Draw the birds.

        Args:
            image: The RGB image to draw on, as an array of bytes. The default is the image that `predict` was
                given, or a black image if there is none.
            captions: Write each bird's class and score above it.

        Returns:
            A Pillow image. A notebook shows it, and its `save` method writes it to a file.

        Example:
            >>> import mmhen
            >>> mmhen.load_model("hens.onnx").predict("pen.jpg").plot().save("birds.png")
        """
        from PIL import Image

        from mmhen.imaging.draw import draw_instances

        if image is None:
            image = self.read_image() if self.read_image else np.zeros((*self.size, 3), np.uint8)
        if image.shape != (*self.size, 3):
            cause = (
                f"has the shape {image.shape}. Give an RGB array of bytes with the shape {(*self.size, 3)}."
            )
            raise InputError(cause, code="mismatch", option="image")
        return Image.fromarray(draw_instances(image, self, self.classes, scores=True, captions=captions))


class Instance(Instances):
    """One bird. It is also `Instances` of length 1, so it can be tabled and plotted."""

    __slots__ = ()

    def __repr__(self) -> str:
        box = ", ".join(f"{side:.0f}" for side in self.box)
        return f"<{self.class_name} at ({box}) with a score of {self.score:.2f}>"

    @property
    def box(self) -> tuple[float, ...]:
        """Left, top, right and bottom, in pixels."""
        return tuple(self.boxes[0].tolist())

    @property
    def label(self) -> int:
        return int(self.labels[0])

    @property
    def class_name(self) -> str:
        return self.class_names[0]

    @property
    def score(self) -> float:
        return float(self.scores[0])

    @property
    def mask(self) -> Mask | None:
        return self.masks[0]

    @property
    def area(self) -> float:
        return float(self.areas[0])
