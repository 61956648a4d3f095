"""Decoded training images, which a run would otherwise decode about a hundred times each."""

from pathlib import Path

import numpy as np

from mmhen.io.image import read_image

MAX_BYTES = 2**28


class ImageCache:
    """Keeps the first images that fit. A training reads them in random order, so none is worth more."""

    def __init__(self) -> None:
        self._images: dict[Path, np.ndarray] = {}
        self._bytes = 0

    def read(self, path: Path) -> np.ndarray:
        """The RGB pixels, which the caller must not change."""
        if path in self._images:
            return self._images[path]
        pixels = read_image(path)
        if self._bytes + pixels.nbytes <= MAX_BYTES:
            self._images[path] = pixels
            self._bytes += pixels.nbytes
        return pixels
