"""The birds of many frames in a row, as columns. A day of video passes through in blocks of these."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

NO_ID = -1
_OF_FRAMES = ("times", "ends", "counts", "blank")


@dataclass(frozen=True, eq=False)
class Detections:
    """The first four have a row a frame. The rest have a row a bird, frame after frame."""

    times: np.ndarray
    ends: np.ndarray
    """A frame stands for the time up to this."""
    counts: np.ndarray
    blank: np.ndarray
    """The picture is too dark or too even to show a bird."""
    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    centres: np.ndarray
    """Of the mask, or of the box where there is none."""
    areas: np.ndarray
    """The mask's pixels, in the frames in which activity is measured, and else 0."""
    moved: np.ndarray
    """How many of those pixels she has moved onto since the last such frame."""

    @classmethod
    def of_boxes(
        cls,
        times: np.ndarray,
        ends: np.ndarray,
        counts: np.ndarray,
        boxes: np.ndarray,
        scores: np.ndarray,
        labels: np.ndarray,
        ids: np.ndarray,
    ) -> "Detections":
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        none = np.zeros(len(boxes), np.int32)
        return cls(
            times, ends, counts, np.zeros(len(times), bool), boxes, scores, labels, ids, centres, none, none
        )

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))

    def __len__(self) -> int:
        return len(self.times)

    @property
    def frames(self) -> np.ndarray:
        """Each bird's frame."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def durations(self) -> np.ndarray:
        return self.ends - self.times

    def of_frames(self, first: int, stop: int) -> "Detections":
        birds = slice(int(self.counts[:first].sum()), int(self.counts[:stop].sum()))
        return self._rows(slice(first, stop), birds)

    def where(self, keep: np.ndarray) -> "Detections":
        """The frames for which `keep` is true."""
        return self._rows(keep, np.repeat(keep, self.counts))

    def between(self, from_s: float, to_s: float) -> "Detections":
        """The frames from `from_s` on and before `to_s`."""
        return self.of_frames(*np.searchsorted(self.times, (from_s, to_s)).tolist())

    def of_birds(self, keep: np.ndarray) -> "Detections":
        """The same frames, with the birds for which `keep` is true."""
        counts = np.bincount(self.frames[keep], minlength=len(self))
        return replace(self._rows(slice(None), keep), counts=counts)

    def _rows(self, frames: slice | np.ndarray, birds: slice | np.ndarray) -> "Detections":
        return Detections(
            **{name: rows[frames if name in _OF_FRAMES else birds] for name, rows in vars(self).items()}
        )
