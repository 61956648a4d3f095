"""The birds of one picture as the network gives them. Most measures need no mask, so none is pasted yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmhen.imaging.grids import certainty, paste_mask
from mmhen.imaging.ranking import SAME_PIXELS, find_duplicates
from mmhen.structures import Instances, Size

_OF_BIRDS = ("windows", "grids", "labels", "scores", "boxes", "centres", "areas")


@dataclass(frozen=True, eq=False)
class BirdGrids:
    """Each bird's mask is a small grid of probabilities, which is stretched over her window."""

    size: Size
    windows: np.ndarray
    grids: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    centres: np.ndarray
    areas: np.ndarray
    level: float
    """The probability from which a point belongs to the mask."""
    has_margin: bool
    """The windows are wider than the birds, whose boxes are then those of their masks."""

    @classmethod
    def of(cls, size: Size, outputs: Sequence[np.ndarray], model: Mapping[str, Any]) -> "BirdGrids":
        """From the network's windows, scores, labels and grids, and the model's config."""
        windows, scores, labels, grids = outputs
        settings = model["test_cfg"]["rcnn"]
        level = settings["mask_thr_binary"]
        has_margin = bool(model["roi_head"].get("mask_margin", 0))
        windows = windows.astype(np.float64)
        inside = grids >= level
        counts = inside.sum(axis=1), inside.sum(axis=2)
        cells = counts[0].sum(axis=1)
        cell_px = (windows[:, 2:] - windows[:, :2]) / grids.shape[:0:-1]
        moments = np.column_stack([count @ (np.arange(count.shape[1]) + 0.5) for count in counts])
        centres = windows[:, :2] + cell_px * moments / np.maximum(cells, 1)[:, None]
        boxes = windows
        if has_margin:
            left, right = _extent(grids.max(axis=1), level)
            top, bottom = _extent(grids.max(axis=2), level)
            edges = np.column_stack([left, top, right, bottom])
            boxes = np.tile(windows[:, :2], 2) + edges * np.tile(cell_px, 2)
        scores = scores * certainty(grids) ** settings.get("certainty_power", 0)
        areas = cells * cell_px.prod(axis=1)
        birds = cls(size, windows, grids, labels, scores, boxes, centres, areas, level, has_margin)
        return birds[areas >= 1]

    @classmethod
    def joined(cls, parts: Sequence["BirdGrids"]) -> "BirdGrids":
        """Of one or more parts."""
        filled = [part for part in parts if len(part)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        columns = {name: np.concatenate([getattr(part, name) for part in filled]) for name in _OF_BIRDS}
        return replace(filled[0], **columns)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: np.ndarray) -> "BirdGrids":
        return replace(self, **{name: getattr(self, name)[keep] for name in _OF_BIRDS})

    def above(self, threshold: float) -> "BirdGrids":
        return self[self.scores >= threshold]

    def centred_in(self, box: np.ndarray) -> "BirdGrids":
        """The birds whose box has its middle in this one."""
        middles = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
        return self[((middles >= box[:2]) & (middles <= box[2:])).all(axis=1)]

    def placed(self, size: Size, shift: ArrayLike, zoom: ArrayLike = (1, 1)) -> "BirdGrids":
        """In another picture. `zoom` and then `shift` are applied, each as x and y."""
        zooms = np.tile(zoom, 2)
        shifts = np.tile(shift, 2)
        return replace(
            self,
            size=size,
            windows=self.windows * zooms + shifts,
            boxes=(self.boxes * zooms + shifts).clip(0, size[::-1] * 2),
            centres=self.centres * zoom + shift,
            areas=self.areas * zooms[0] * zooms[1],
        )

    def towards(self, others: "BirdGrids", share: float) -> "BirdGrids":
        """A share of the way to the same birds at another time. Each has the shape that is nearer in time."""
        blended = {
            name: (1 - share) * getattr(self, name) + share * getattr(others, name)
            for name in ("windows", "scores", "boxes", "centres", "areas")
        }
        return replace(self if share <= 0.5 else others, **blended)

    def without_duplicates(self, threshold: float, same_share: ArrayLike = SAME_PIXELS) -> "BirdGrids":
        """Best first, by the rule of `find_duplicates`."""
        doubles = find_duplicates(
            self.scores, self.areas, self.boxes, self._shared_area, threshold, same_share
        )
        rows = np.flatnonzero(~doubles)
        return self[rows[np.argsort(-self.scores[rows], kind="stable")]]

    def to_instances(self) -> Instances:
        pairs = zip(self.grids, self.windows, strict=True)
        masks = [paste_mask(grid, window, self.size, self.level) for grid, window in pairs]
        birds = Instances.of(
            self.size, self.labels, masks, None if self.has_margin else self.boxes, self.scores
        )
        return birds[[row for row, mask in enumerate(masks) if mask.counts]]

    def _shared_area(self, row: int, other: int) -> float:
        """One grid is read at the cells of the other."""
        cells = np.array(self.grids.shape[:0:-1])
        own, theirs = self.windows[[row, other]]
        own_px = (own[2:] - own[:2]) / cells
        zoom = (theirs[2:] - theirs[:2]) / cells / own_px
        shift = (theirs[:2] - own[:2]) / own_px + (zoom - 1) / 2
        matrix = np.array([[zoom[0], 0, shift[0]], [0, zoom[1], shift[1]]])
        laid_over = cv2.warpAffine(self.grids[other], matrix, cells.tolist())
        return np.count_nonzero(np.minimum(laid_over, self.grids[row]) >= self.level) * own_px.prod()


def _extent(profiles: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each row first rises to the level and where it last falls below it, in cells."""
    padded = np.zeros((len(profiles), profiles.shape[1] + 2), np.float32)
    padded[:, 1:-1] = profiles
    rows = np.arange(len(padded))

    def rise(values: np.ndarray) -> np.ndarray:
        first = (values[:, 1:] >= level).argmax(axis=1)
        below = values[rows, first]
        return first - 0.5 + (level - below) / np.maximum(values[rows, first + 1] - below, 1e-6)

    length = profiles.shape[1]
    return rise(padded).clip(0, length), length - rise(padded[:, ::-1]).clip(0, length)
