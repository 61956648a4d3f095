"""The folder that `mmhen prepare` writes."""

from pathlib import Path

import msgspec

from mmhen.errors import InputError
from mmhen.io.files import read_bytes, read_record
from mmhen.io.labels.dataset import MAX_SPLIT_BYTES, annotation_file, list_splits
from mmhen.io.names import distinct_stems, safe_name, without_suffix
from mmhen.jobs.manifest import CHANGED, FolderKind, Manifest, released_files

VERSION = 1
SUMMARY = "prepare.json"
CONTACT_SHEET = "contact_sheet.jpg"
IMAGES = "images"
MASKS = "masks"
PREVIEWS = "previews"
_OTHER_LINES = 5


class _Counts(msgspec.Struct):
    birds: dict[str, int] = {}
    ignored: int = 0


class _Summary(msgspec.Struct):
    version: int
    counts: dict[str, _Counts] = {}


class _Image(msgspec.Struct):
    file_name: str


class _Annotations(msgspec.Struct):
    images: list[_Image]
    annotations: list[msgspec.Raw] = []


def _read_released(folder: Path) -> Manifest | None:
    """The images are those that the annotations list. Any other file is somebody's own."""
    if not (folder / SUMMARY).is_file():
        return None
    summary = read_record(folder / SUMMARY, _Summary, VERSION, "Choose another folder for the output.")
    images = []
    annotations = {}
    for split in list_splits(folder):
        path = annotation_file(folder, split)
        listed, is_as_written = _read_split(path, summary.counts.get(split))
        images += listed
        annotations[path.relative_to(folder).as_posix()] = is_as_written
    stems = list(map(without_suffix, distinct_stems(images).values()))
    names = [
        SUMMARY,
        CONTACT_SHEET,
        *annotations,
        *(f"{IMAGES}/{name}" for name in images),
        *(f"{MASKS}/{stem}.png" for stem in stems),
        *(f"{PREVIEWS}/{stem}.jpg" for stem in stems),
    ]
    corrected = {name: CHANGED for name, is_as_written in annotations.items() if not is_as_written}
    return Manifest(files=released_files(folder, SUMMARY, names) | corrected, result={})


def _read_split(path: Path, counts: _Counts | None) -> tuple[list[str], bool]:
    """Its images, and whether it still has its line for each entry, and the summary's birds."""
    content = read_bytes(path, MAX_SPLIT_BYTES)
    try:
        split = msgspec.json.decode(content, type=_Annotations)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        cause = f"is damaged ({error!s:.160}). Choose another folder for the output."
        raise InputError(cause, code="damaged", path=path) from error
    names = [image.file_name for image in split.images if safe_name(image.file_name) == image.file_name]
    has_all_birds = (
        counts is not None and len(split.annotations) == sum(counts.birds.values()) + counts.ignored
    )
    lines = len(split.images) + len(split.annotations) + _OTHER_LINES
    return names, has_all_birds and content.count(b"\n") == lines


DATASET = FolderKind("prepare", SUMMARY, _read_released, holds_images_to_label=True)
