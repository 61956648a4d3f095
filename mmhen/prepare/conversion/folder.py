"""The folder that `convert` writes."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import msgspec

from mmhen.io.digest import file_digest
from mmhen.io.files import read_record, visible_files
from mmhen.io.image import is_image
from mmhen.io.labels.label_format import LabelFormat
from mmhen.io.labels.yolo_writer import DATA_YAML, NOTES
from mmhen.jobs.manifest import FolderKind, Manifest, released_files

_RELEASED_RECORD = ".mmhen-convert"


class _ReleasedRecord(msgspec.Struct):
    labels: dict[str, str]
    """The digest of each .json and .txt file, by its path."""


def converted_folder(label_format: LabelFormat) -> FolderKind:
    marker = label_format.main_file or _RELEASED_RECORD
    return FolderKind("convert", marker, _read_released, holds_images_to_label=True)


def _read_released(folder: Path) -> Manifest | None:
    """mmhen 0.1.0 recorded its label files. Its other files are their images, and YOLO's data.yaml."""
    path = folder / _RELEASED_RECORD
    if not path.is_file():
        return None
    digests = read_record(path, _ReleasedRecord, 1, "Choose another folder for the output.").labels
    is_yolo = NOTES in digests and any(name.endswith(".txt") for name in digests)
    others = [*_images_of(folder, digests), *[DATA_YAML] * is_yolo]
    files = released_files(folder, _RELEASED_RECORD, [_RELEASED_RECORD, *digests, *others])
    return Manifest(files=files | digests | {_RELEASED_RECORD: file_digest(path)}, result={})


def _images_of(folder: Path, label_files: dict[str, str]) -> Iterator[str]:
    by_stem = defaultdict(list)
    for image in filter(is_image, visible_files(folder)):
        name = image.relative_to(folder).as_posix()
        by_stem[name.removesuffix(image.suffix)].append(name)
    for name in label_files:
        stem = name.removesuffix(PurePosixPath(name).suffix)
        if name.endswith(".txt"):
            stem = stem.replace("labels/", "images/", 1)
        # If two images have this stem, a person added one, and nothing shows which.
        if len(by_stem[stem]) == 1:
            yield by_stem[stem][0]
