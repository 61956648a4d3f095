"""A video's detections, saved part by part as they are made."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.structures import Detections

VERSION = 1
FRAMES_A_PART = 500
"""A count and not a running time, so that every run and every worker writes the same parts."""
_LARGEST_PART = 200_000_000
"""Bytes, unpacked: 9,000 birds in every frame."""
_PART = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)_(\d+(?:\.\d+)?(?:e[-+]\d+)?|inf)\.npz")


class DetectionStore:
    """A folder of compressed arrays. A part's name, `FROM_TO.npz`, is the seconds that it covers."""

    def __init__(self, folder: Path, class_count: int) -> None:
        self.folder, self.class_count = folder, class_count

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
                yield self._load(path).between(from_s, to_s)
                from_s = end

    def _parts(self) -> list[tuple[float, float, Path]]:
        named = [(_PART.fullmatch(path.name), path) for path in self.folder.glob("*.npz")]
        # A power cut can leave an empty file. Its stretch is then done again.
        return sorted(
            (float(name[1]), float(name[2]), path)
            for name, path in named
            if name and zipfile.is_zipfile(path)
        )

    def _load(self, path: Path) -> Detections:
        damaged = InputError(f"{path}: is damaged. Delete it and resume, and that stretch is detected again.")
        with path.open("rb") as file:
            try:
                with np.load(file) as arrays:
                    if sum(entry.file_size for entry in arrays.zip.infolist()) > _LARGEST_PART:
                        raise damaged
                    part = Detections(**arrays)
                frames, birds = len(part), int(part.counts.sum())
            # A flipped bit can ask the zip and NumPy readers for anything.
            except Exception as error:
                raise damaged from error
        shapes = [(frames,)] * 4 + [(birds, 4), *[(birds,)] * 3, (birds, 2), (birds,), (birds,)]
        if [rows.shape for rows in vars(part).values()] != shapes:
            raise damaged
        if not np.isin(part.labels, range(self.class_count)).all():
            raise damaged
        return part
