"""One label format to another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.digest import file_digest
from mmhen.io.files import check_record_version, read_json, visible_files, write_json
from mmhen.io.labels import FORMATS, Format, has_pixels, read_labels, write_label_file, write_labels
from mmhen.io.labels.unreadable import drop_unreadable, map_images
from mmhen.io.partials import atomic_folder, refuse_existing, refuse_foreign_folder
from mmhen.structures import LabelSet

_MARKER, _VERSION = ".mmhen-convert", 1


def convert(
    labels: Path | Sequence[Path],
    to: Format,
    out: Path,
    *,
    classes: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    class_attribute: str | None = None,
    rectangles_are_boxes: bool = False,
    overwrite: bool = False,
) -> LabelSet:
    """Read `labels` (files or folders, in any format) and write them to `out` in the format `to`.

    `out` is one file for "coco", "via" and "via-export", and a folder with the images for "labelme" and
    "yolo". The options are those of `io.labels.read_labels`. Returns the labels, whose `remarks` say what was
    left out in reading and in writing, and whose `unreadable` lists the files that could not be read.
    """
    inputs = tuple(map(Path, [labels] if isinstance(labels, str | Path) else labels))
    out, is_folder = Path(out), to in ("labelme", "yolo")
    if to not in FORMATS:
        raise InputError(f'"{to}" is not a label format. Choose from {", ".join(FORMATS)}.')
    if is_folder:
        refuse_foreign_folder(out, overwrite, _MARKER, inputs)
        _refuse_to_lose_work(out)
    elif out.is_dir():
        raise InputError(
            f"{out}: is a folder, but {to} is one file. Pass a name such as {out / 'labels.json'}."
        )
    else:
        refuse_existing(out, overwrite)
    for source in inputs:
        if out.resolve().is_relative_to(source.resolve()) and out.is_file():
            raise InputError(f"{out}: is among the inputs, which are never changed. Choose another place.")
    found = read_labels(
        inputs,
        classes=classes,
        rename=rename,
        class_attribute=class_attribute,
        rectangles_are_boxes=rectangles_are_boxes,
        skip_unreadable=True,
    )
    images = tuple(image.path for image in found.images if image.path)
    if out.resolve() in images:
        raise InputError(f"{out}: is among the inputs, which are never changed. Choose another place.")
    if is_folder:
        inputs += tuple({image.parent for image in images})
        with atomic_folder(out, overwrite, _MARKER, inputs) as folder:
            _, faults = map_images(list(filter(has_pixels, found.images)), lambda *_: None)
            found = drop_unreadable(found, faults)
            remarks = write_labels(found, to, folder)
            write_json(folder / _MARKER, {"version": _VERSION, "labels": _label_digests(folder)})
    else:
        remarks = write_label_file(found, to, out)
    return replace(found, remarks=(*found.remarks, *remarks))


def _label_digests(folder: Path) -> dict[str, str]:
    files = (path for path in visible_files(folder) if path.suffix.lower() in (".json", ".txt"))
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def _refuse_to_lose_work(folder: Path) -> None:
    """People correct the labels where they lie, and not even --overwrite may cost them that work."""
    if not (folder / _MARKER).is_file():
        return
    record = read_json(folder / _MARKER)
    check_record_version(record, _VERSION, folder)
    written = record.get("labels", {}) if isinstance(record, dict) else {}
    if changed := [name for name, digest in _label_digests(folder).items() if written.get(name) != digest]:
        raise InputError(
            f"{folder}: holds labels that were added or changed since, such as {changed[0]}, so it is not "
            "replaced. Choose another --out."
        )
