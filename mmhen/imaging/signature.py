"""A short text by which a picture is known again after it was saved anew, resized, mirrored or relit.

It is the digest of the picture's file, a colon, and 16×16 grey levels in Base64. A tile or an augmented copy
has the signature of the picture that it was made from.
"""

import base64
import re
from collections.abc import Iterable

import cv2
import numpy as np

from mmhen.imaging.overlap import box_areas
from mmhen.structures import LabelledImage

_SIDE = 16
_FORM = re.compile(r"(?:[0-9a-f]{16})?:[A-Za-z0-9+/]{342}==")
_MAX_DIFFERENCE = 4
"""In grey levels, in any cell. JPEG at a quality of 50 stays within it."""
_LEAST_CONTRAST = 25
"""A bird is taken to differ from the floor by this many grey levels or more."""
_LEAST_CORRELATION = 0.98


def make_signature(pixels: np.ndarray, digest: str) -> str:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    cells = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return f"{digest}:{base64.b64encode(cells.tobytes()).decode()}"


def is_signature(text: str | None) -> bool:
    return bool(text and _FORM.fullmatch(text))


def digest_in(signature: str) -> str:
    """Empty for a picture that lay inside its label file."""
    return signature.partition(":")[0]


class SignatureIndex:
    """Finds the known picture that an image is a copy of."""

    def __init__(self, signatures: Iterable[str]) -> None:
        self._signatures = list(filter(is_signature, dict.fromkeys(signatures)))
        self._by_digest = {digest_in(one): one for one in self._signatures if digest_in(one)}
        cells = np.array([_centred_cells(one).ravel() for one in self._signatures]).reshape(-1, _SIDE**2)
        self._patterns = cells / np.maximum(np.linalg.norm(cells, axis=1, keepdims=True), 1)

    def find(self, signature: str, image: LabelledImage) -> str | None:
        """`signature` is the image's own. Its birds say how small a difference may mean another picture."""
        if same_file := self._by_digest.get(digest_in(signature)):
            return same_file
        cells = _centred_cells(signature)
        length = float(np.linalg.norm(cells))
        tolerance = min(_MAX_DIFFERENCE, np.ptp(cells) / 10, _trace_of_a_bird(image))
        for flipped in (cells, cells[:, ::-1], cells[::-1], cells[::-1, ::-1]):
            near = np.flatnonzero(self._patterns @ flipped.ravel() > _LEAST_CORRELATION * length)
            differences = np.abs(self._patterns[near] * length - flipped.ravel()).max(axis=1)
            if (differences < tolerance).any():
                return self._signatures[near[differences.argmin()]]
        return None


def _centred_cells(signature: str) -> np.ndarray:
    cells = np.frombuffer(base64.b64decode(signature.partition(":")[2]), np.uint8).astype(np.float32)
    return (cells - cells.mean()).reshape(_SIDE, _SIDE)


def _trace_of_a_bird(image: LabelledImage) -> float:
    """By how many grey levels one bird changes a cell."""
    birds = image.instances
    if not len(birds):
        return _MAX_DIFFERENCE
    cell_area = birds.size.height * birds.size.width / _SIDE**2
    return _LEAST_CONTRAST * float(np.median(box_areas(birds.boxes))) / cell_area
