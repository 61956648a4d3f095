"""Finds an image by its base name, where the path in its label file leads nowhere on this machine."""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from mmhen.errors import BadValueError
from mmhen.io.names import fold_case

MAX_LEVELS = 5
MAX_FOLDERS = 20_000
"""A label file may lie in a folder that holds much else, such as a home folder."""

_LABEL_FOLDERS = {"annotations", "labels"}
_IMAGE_FOLDERS = {"images", "jpegimages"}


class MovedImages:
    """The files around one input. They are listed only when an image is missed."""

    def __init__(self, source: Path) -> None:
        folder = source.resolve() if source.is_dir() else source.absolute().parent.resolve()
        self._root = folder.parent if folder.name.lower() in _LABEL_FOLDERS else folder
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._suffixes: dict[Path, set[str]] = {}
        self._folder_names: set[str] = set()

    def find(self, stated: str, label_file: Path, usual_folders: Iterable[Path]) -> Path | None:
        """The file whose path ends most like `stated`. Raises BadValueError if several fit equally well.

        Cameras give the same names to different frames. So where no folder of `stated` agrees, a file is
        taken only if nothing shows that it belongs elsewhere.
        """
        if not self._suffixes:
            self._list_files()
        path = PurePosixPath(stated)
        folders = [fold_case(part) for part in path.parent.parts if part != ".."]
        shared = {
            file: _shared_folders(file, folders) for file in self._by_name.get(fold_case(path.name), ())
        }
        most = max(shared.values(), default=0)
        # If the place that was meant is here and holds such images, this one is simply missing.
        if folders:
            is_missing = folders[-1] in self._folder_names - _IMAGE_FOLDERS and not most
        else:
            is_missing = any(self._holds(folder.resolve(), path) for folder in usual_folders)
        if not shared or is_missing:
            return None
        best = [file for file, count in shared.items() if count == most]
        if not most:
            here = label_file.absolute().parent.resolve()
            best = [file for file in best if file.parent == here or not self._holds(file.parent, label_file)]
        if len(best) > 1:
            first, second = (file.relative_to(self._root).as_posix() for file in best[:2])
            raise BadValueError(
                f'the image "{stated}" is not at that path, and both {first} and {second} have its name. '
                "Put the right one beside the label file.",
                "ambiguous",
            )
        return best[0] if best else None

    def _holds(self, folder: Path, like: Path | PurePosixPath) -> bool:
        return like.suffix.lower() in self._suffixes.get(folder, ())

    def _list_files(self) -> None:
        for parent, folders, names in islice(os.walk(self._root), MAX_FOLDERS):
            folder = Path(parent)
            is_deep = len(folder.parts) - len(self._root.parts) >= MAX_LEVELS
            folders[:] = [] if is_deep else sorted(n for n in folders if not n.startswith((".", "__MACOSX")))
            visible = sorted(name for name in names if not name.startswith("."))
            self._suffixes[folder] = {Path(name).suffix.lower() for name in visible}
            if folder != self._root:
                self._folder_names.add(fold_case(folder.name))
            for name in visible:
                self._by_name[fold_case(name)].append(folder / name)


def _shared_folders(file: Path, stated: list[str]) -> int:
    """How many of the last folders agree. Every data set has an images/, so that says nothing."""
    ours = [part for part in map(fold_case, file.parent.parts[::-1]) if part not in _IMAGE_FOLDERS]
    theirs = [part for part in stated[::-1] if part not in _IMAGE_FOLDERS]
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))))
