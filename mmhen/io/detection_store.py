"""A video's detections, saved part by part as they are made."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import InputError
from mmhen.io.files import atomic_file
from mmhen.structures import Detections

VERSION = 1


class DetectionStore:
    """A folder of compressed arrays. A part's name, `FROM_TO.npz`, is the seconds that it covers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def missing(self, from_s: float, to_s: float) -> list[tuple[float, float]]:
        """The stretches that no part covers."""
        holes = []
        for start, end, _ in [*self._parts(), (to_s, to_s, None)]:
            if from_s < min(start, to_s):
                holes.append((from_s, min(start, to_s)))
            from_s = max(from_s, end)
        return holes

    def save(self, from_s: float, to_s: float, detections: Detections) -> None:
        """`detections` has every sampled frame from `from_s` on and before `to_s`."""
        # Stored a column after another, like values lie together and pack well.
        arrays: dict[str, Any] = {name: np.asfortranarray(array) for name, array in vars(detections).items()}
        with atomic_file(self.folder / f"{float(from_s)!r}_{float(to_s)!r}.npz") as temporary:
            np.savez_compressed(temporary, **arrays)

    def read(self, from_s: float, to_s: float) -> Iterator[Detections]:
        for start, end, path in self._parts():
            if max(start, from_s) < min(end, to_s):
                yield _load(path).between(from_s, to_s)
                from_s = end

    def _parts(self) -> list[tuple[float, float, Path]]:
        # A power cut can leave an empty file. Its stretch is then done again.
        paths = [path for path in self.folder.glob("[0-9]*_*[0-9f].npz") if zipfile.is_zipfile(path)]
        return sorted(
            (float(path.stem.split("_")[0]), float(path.stem.split("_")[1]), path) for path in paths
        )


def _load(path: Path) -> Detections:
    try:
        with np.load(path) as arrays:
            return Detections(**arrays)
    except (zipfile.BadZipFile, zlib.error, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path}: is damaged. Delete it, and that stretch is detected again.") from error
