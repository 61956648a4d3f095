"""The folder that `mmhen prepare` writes."""

from pathlib import Path

import msgspec

from mmhen.errors import InputError
from mmhen.io.files import read_bytes, read_record
from mmhen.io.labels.dataset import MAX_SPLIT_BYTES, annotation_file, list_splits
from mmhen.io.names import distinct_stems, safe_name, without_suffix
from mmhen.jobs.manifest import FolderKind, Manifest, released_files

VERSION = 1
SUMMARY = "prepare.json"
CONTACT_SHEET = "contact_sheet.jpg"
IMAGES = "images"
MASKS = "masks"
PREVIEWS = "previews"


class _Summary(msgspec.Struct):
    version: int


class _Image(msgspec.Struct):
    file_name: str


class _Annotations(msgspec.Struct):
    images: list[_Image]


def _read_released(folder: Path) -> Manifest | None:
    """The images are those that the annotations list. Any other file is somebody's own."""
    if not (folder / SUMMARY).is_file():
        return None
    read_record(folder / SUMMARY, _Summary, VERSION, "Choose another folder for the output.")
    annotations = [annotation_file(folder, split) for split in list_splits(folder)]
    images = [name for path in annotations for name in _image_names(path)]
    stems = list(map(without_suffix, distinct_stems(images).values()))
    names = [
        SUMMARY,
        CONTACT_SHEET,
        *(path.relative_to(folder).as_posix() for path in annotations),
        *(f"{IMAGES}/{name}" for name in images),
        *(f"{MASKS}/{stem}.png" for stem in stems),
        *(f"{PREVIEWS}/{stem}.jpg" for stem in stems),
    ]
    return Manifest(files=released_files(folder, SUMMARY, names), result={})


def _image_names(path: Path) -> list[str]:
    try:
        images = msgspec.json.decode(read_bytes(path, MAX_SPLIT_BYTES), type=_Annotations).images
        return [image.file_name for image in images if safe_name(image.file_name) == image.file_name]
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        cause = f"is damaged ({error!s:.160}). Choose another folder for the output."
        raise InputError(cause, code="damaged", path=path) from error


DATASET = FolderKind("prepare", SUMMARY, _read_released, holds_images_to_label=True)
