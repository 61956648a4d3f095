"""Writing VIA 2 files."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from mmhen.io.labels.editable import Shape, shapes_of
from mmhen.io.labels.image_paths import embedded_remarks, locate_images
from mmhen.io.labels.reading import FLAGS, FORMAT_VERSION, origin_of, simulated_mark
from mmhen.io.labels.shapes import DECIMALS
from mmhen.progress import with_progress
from mmhen.structures import LabelledImage, LabelSet, Remark
from mmhen.structures.classes import UNSURE_LABEL

COLUMNS = (
    "filename",
    "file_size",
    "file_attributes",
    "region_count",
    "region_id",
    "region_shape_attributes",
    "region_attributes",
)
PREFIX = "mmhen_"
"""Starts the name of each attribute that mmhen adds."""
MARKS = "mmhen_marks"
"""The region attribute with a bird's flags."""
GROUP_ID = "mmhen_bird"
"""The region attribute that joins a bird's parts."""

_CLASS = "class"
_URL_ESCAPES = str.maketrans({"%": "%25", "#": "%23", "?": "%3F"})


def write_project(labels: LabelSet, path: Path, final_path: Path) -> list[Remark]:
    write_via(labels, path, *locate_images(labels, final_path), project=True, name=final_path.stem)
    return embedded_remarks(labels)


def write_export(labels: LabelSet, path: Path, final_path: Path) -> list[Remark]:
    write_via(labels, path, *locate_images(labels, final_path), project=False)
    return embedded_remarks(labels)


def write_via(
    labels: LabelSet,
    path: Path,
    root: Path,
    image_folder: str,
    file_names: Mapping[str, str],
    project: bool,
    name: str = "",
) -> None:
    """Write a project called `name`, or else a JSON export. If `path` ends in .csv, write a CSV export.

    `file_names` are the images' paths in `root`, and `image_folder` leads there from `path`.
    """
    files = {image.name: PurePosixPath(file_names.get(image.name, image.name)) for image in labels.images}
    uses = Counter((files[image.name].name, _file_size(image)) for image in labels.images)

    def entry(image: LabelledImage) -> dict[str, Any]:
        file = files[image.name]
        # VIA joins an export to the images that were added to it by their bare names and lengths.
        if not project and uses[file.name, _file_size(image)] == 1:
            return _image(image, file.name, str(image_folder / file.parent), labels)
        return _image(image, str(file), image_folder, labels)

    images = map(entry, with_progress(labels.images, "Writing VIA regions"))
    if path.suffix.lower() == ".csv":
        _write_csv(images, path)
        return
    metadata = {f"{image['filename']}{image['size']}": image for image in images}
    content = _project(metadata, labels.classes, root, name) if project else metadata
    text = json.dumps(content, ensure_ascii=False, allow_nan=False) + "\n"
    # A folder's name need not be valid Unicode.
    path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def _file_size(image: LabelledImage) -> int:
    return image.path.stat().st_size if image.path else -1


def _image(image: LabelledImage, file_name: str, folder: str, labels: LabelSet) -> dict[str, Any]:
    height, width = image.instances.size
    ours = {"version": FORMAT_VERSION, "folder": folder, "width": width, "height": height} | origin_of(image)
    ours |= simulated_mark(labels)
    if file_name != image.name:
        ours["name"] = image.name
    return {
        "filename": file_name,
        "size": _file_size(image),
        "regions": [_region(shape) for shape in shapes_of(image.instances, labels.classes)],
        "file_attributes": {PREFIX + key: str(value) for key, value in ours.items()},
    }


def _region(shape: Shape) -> dict[str, Any]:
    xs, ys = ([int(v) if v.is_integer() else v for v in values] for values in zip(*shape.points, strict=True))
    drawn: dict[str, Any] = {"name": "polygon", "all_points_x": xs, "all_points_y": ys}
    if len(xs) == 2:
        width = round(xs[1] - xs[0], DECIMALS)
        height = round(ys[1] - ys[0], DECIMALS)
        drawn = {"name": "rect", "x": xs[0], "y": ys[0], "width": width, "height": height}
    attributes: dict[str, Any] = {_CLASS: shape.label}
    if shape.flags:
        attributes[MARKS] = dict.fromkeys(shape.flags, True)
    if shape.group_id is not None:
        attributes[GROUP_ID] = str(shape.group_id)
    return {"shape_attributes": drawn, "region_attributes": attributes}


def _project(metadata: dict[str, Any], classes: tuple[str, ...], root: Path, name: str) -> dict[str, Any]:
    def choice(kind: str, options: Iterable[str], default: dict[str, bool]) -> dict[str, Any]:
        return {
            "type": kind,
            "description": "",
            "options": dict.fromkeys(options, ""),
            "default_options": default,
        }

    return {
        "_via_settings": {
            "ui": {"image": {"region_label": _CLASS, "region_color": _CLASS}},
            # VIA is a web page: it cannot know where a project file lies, and reads this as an address.
            "core": {"default_filepath": root.as_posix().translate(_URL_ESCAPES).rstrip("/") + "/"},
            "project": {"name": name},
        },
        "_via_img_metadata": metadata,
        "_via_attributes": {
            "region": {
                _CLASS: choice(
                    "radio", [*classes, UNSURE_LABEL], {classes[0]: True} if len(classes) == 1 else {}
                ),
                MARKS: choice("checkbox", FLAGS, {}),
                GROUP_ID: {
                    "type": "text",
                    "description": "The same for parts of one bird",
                    "default_value": "",
                },
            },
            "file": {},
        },
        "_via_data_format_version": "2.0.10",
        "_via_image_id_list": list(metadata),
    }


def _write_csv(images: Iterable[dict[str, Any]], path: Path) -> None:
    def cell(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(COLUMNS)
        for image in images:
            name = image["filename"]
            regions = image["regions"]
            # With "./" it is the same path, and a spreadsheet does not run it as a formula.
            start = [
                f"./{name}" if name[0] in "=+-@" else name,
                image["size"],
                cell(image["file_attributes"]),
            ]
            for number, region in enumerate(regions or [{"shape_attributes": {}, "region_attributes": {}}]):
                table.writerow([*start, len(regions), number, *map(cell, region.values())])
