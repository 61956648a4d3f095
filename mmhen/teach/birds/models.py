"""The two foundation models, as the teaching sees them."""

from typing import Any, Protocol

import cv2
import numpy as np

from mmhen.structures import Mask, Size

LOGIT_PX = 4
"""The stride of a segmenter's logits."""


class Segmenter(Protocol):
    """See `engine.foundation.sam.Sam`."""

    def embed(self, pixels: np.ndarray) -> Any: ...

    def segment(
        self, embedding: Any, prompts: np.ndarray, window_px: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...


class Describer(Protocol):
    """See `engine.foundation.dino.Dino`."""

    patch_px: int

    def describe(self, pixels: np.ndarray) -> np.ndarray: ...


def load_segmenter(model: str | None, device: str | None) -> Segmenter:
    from mmhen.engine.foundation.sam import SAM_MODEL, Sam

    return Sam(model or SAM_MODEL, device)


def load_describer(model: str | None, device: str | None) -> Describer:
    from mmhen.engine.foundation.dino import DINO_MODEL, Dino

    return Dino(model or DINO_MODEL, device)


def resized(pixels: np.ndarray, scale: float) -> np.ndarray:
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def logits_to_mask(logits: np.ndarray, corner: np.ndarray, step_px: float, size: Size) -> Mask:
    """The mask in a frame of `size`, in which the logits start at `corner` and lie `step_px` apart."""
    x, y, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    left, top = np.floor(corner + np.array([x - 1, y - 1]) * step_px).clip(0).astype(int).tolist()
    far = np.ceil(corner + np.array([x + width + 1, y + height + 1]) * step_px)
    right, bottom = np.minimum(far, size[::-1]).astype(int).tolist()
    if not width or right <= left or bottom <= top:
        return Mask(0, 0, 0, 0, b"")
    shift = (np.array([left, top]) + 0.5 - corner) / step_px - 0.5
    to_grid = np.column_stack([np.eye(2) / step_px, shift])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    shape = (right - left, bottom - top)
    fine = cv2.warpAffine(logits, to_grid, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Mask.from_pixels(fine > 0, left, top)


def without_specks(logits: np.ndarray) -> np.ndarray:
    """SAM leaves specks on other birds, which would widen the box. Larger parts are a bird behind a bar."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count <= 2:
        return logits
    areas = stats[:, cv2.CC_STAT_AREA]
    is_speck = areas < 0.2 * areas[1:].max()
    is_speck[0] = False
    return np.where(is_speck[parts], -logits, logits)
