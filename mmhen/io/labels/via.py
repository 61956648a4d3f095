"""The VGG Image Annotator, 1.x and 2.x: its project file, and its JSON and CSV exports."""

import csv
import io
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import BadValueError, InputError, option_name
from mmhen.io.checking import Place
from mmhen.io.files import parse_json
from mmhen.io.labels import shapes
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.parts import Part, add_parts
from mmhen.io.labels.reading import (
    FORMAT_VERSION,
    ImageAnnotations,
    ParseContext,
    check_label_version,
    read_label_json,
    read_origin,
)
from mmhen.io.labels.sizes import drawn_size, turn_upright
from mmhen.io.labels.via_writer import GROUP_ID, MARKS, PREFIX, write_export, write_project
from mmhen.io.names import safe_name
from mmhen.io.text import MAX_TEXT_BYTES, clean_text, read_text
from mmhen.progress import with_progress
from mmhen.structures.classes import class_key

_SHAPE_COLUMN = "region_shape_attributes"


def is_via(file: LabelFile) -> bool:
    if file.suffix != ".json":
        with file.path.open("rb") as stream:
            return _SHAPE_COLUMN.encode() in stream.read(4096).replace(b"\0", b"").lower()
    content = file.parse(read_label_json)
    if not isinstance(content, dict):
        return False
    return "_via_img_metadata" in content or any(
        isinstance(entry, dict) and "regions" in entry for entry in content.values()
    )


def _load_csv(context: ParseContext, path: Path) -> dict[str, Any]:
    """Read a CSV export into the form of a JSON export."""
    csv.field_size_limit(MAX_TEXT_BYTES)
    lines = io.StringIO(read_text(path), newline="")
    header_line, header = next(
        ((n, row) for n, row in enumerate(lines, 1) if _SHAPE_COLUMN in row.lower()), (0, "")
    )
    if not header:
        raise BadValueError("is not text in a known encoding. Save it again, as UTF-8.", "unreadable")
    # A spreadsheet saves with the separator of its locale.
    delimiter = max(",;\t|", key=header.count)
    columns = [name.strip(' #"').lower() for name in next(csv.reader([header], delimiter=delimiter))]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=f"{delimiter} " in header)
    images: dict[str, Any] = {}
    for cells in rows:
        with context.checking(path, f"line {header_line + rows.line_num}"):
            if not "".join(cells).strip():
                continue
            # VIA puts no quotes round a file name that holds a comma.
            if (extra := len(cells) - len(columns)) > 0 and cells[-1].strip():
                cells[: extra + 1] = [delimiter.join(cells[: extra + 1])]
            row = dict(zip_longest(columns, cells, fillvalue=""))
            name = row["filename"].strip()
            if not row[_SHAPE_COLUMN].strip():
                raise BadValueError(f"has no {_SHAPE_COLUMN}. Remove the row, or export the file again.")
            attributes = _parse_cell(row["file_attributes"], path)
            shape = _parse_cell(row[_SHAPE_COLUMN], path)
            region = _parse_cell(row["region_attributes"], path)
            image = {
                "filename": name,
                "size": row.get("file_size", "").strip(),
                "file_attributes": attributes,
            }
            image = images.setdefault(f"{name}/{image['size']}", image | {"regions": []})
            if shape:
                image["regions"].append({"shape_attributes": shape, "region_attributes": region})
    return images


def _parse_cell(cell: str, path: Path) -> Any:
    try:
        return parse_json(cell.strip() or "{}", path)
    except InputError as error:
        # The caller adds the line.
        raise BadValueError(error.problems[0].cause, error.code) from error


def read_via(context: ParseContext, file: LabelFile) -> None:
    path = file.path
    content = file.parse(read_label_json) if file.suffix == ".json" else _load_csv(context, path)
    read_project(context, path, content)


def read_project(context: ParseContext, path: Path, content: dict[str, Any]) -> None:
    """`content` is a project of VIA 2, or only its images."""
    images = list(content.get("_via_img_metadata", content).values())
    attribute = _class_attribute(images, context.class_attribute, path)
    options = content.get("_via_attributes", {}).get("region", {}).get(attribute, {}).get("options", {})
    here = path.absolute().parent
    default = content.get("_via_settings", {}).get("core", {}).get("default_filepath")
    subfolders = cache(lambda: sorted([*here.glob("[!.]*/"), *here.glob("[!.]*/[!.]*/")]))
    for image in with_progress(images, f"Reading {path.name}"):
        with context.checking(path):
            stated = clean_text(image["filename"]).replace("\\", "/")
            attributes = (image.get("file_attributes") or {}).items()
            ours = {
                key.removeprefix(PREFIX): value
                for key, value in attributes
                if key.startswith(PREFIX) and value
            }
            check_label_version(int(ours.get("version") or FORMAT_VERSION))
            if "simulated" in ours:
                context.info["simulated"] = True
            name = safe_name(clean_text(ours.get("name") or stated))
            place = Place(path, f"image {stated}")
            folders = [here / clean_text(at).replace("\\", "/") for at in (ours.get("folder"), default) if at]
            folders += [here, here / "images", here.parent / "images", here.parent]
            found = context.find_file(folder / tried for tried in (stated, name) for folder in folders)
            folder = here
            length = str(image.get("size"))
            if not ours and (found is None or str(found.stat().st_size) != length):
                # VIA keeps no folder, and tells files of one name apart by their length in bytes.
                same_name = filter(None, (context.find_file([at / name]) for at in subfolders()))
                exact = [one for one in same_name if str(one.stat().st_size) == length]
                if len(exact) == 1:
                    found = exact[0]
                    folder = found.parents[name.count("/")]
            if found is None and (found := context.find_moved(stated, path, folders)) and "/" not in name:
                folder = here if ours else found.parent
            size = shapes.checked_size(ours.get("height"), ours.get("width"))
            size, turn = drawn_size(context, name, found, size, place)
            annotations = ImageAnnotations(path, folder, name, size, found, origin=read_origin(ours))
            parts = []
            for number, region in enumerate(_regions(image), 1):
                where = Place(path, f"{place.where}, region {number}")
                with context.checking(*where):
                    parts.append(_part(region, attribute, options, where))
            annotations.project = None if ours else path
            annotations.touched = image.get("touched") is True
            add_parts(context, annotations, parts)
            turn_upright(annotations, turn)
            context.images.append(annotations)


def _regions(image: dict[str, Any]) -> list[dict[str, Any]]:
    regions = image["regions"] or []
    return list(regions.values()) if isinstance(regions, dict) else regions


def _values(value: Any) -> list[str]:
    """What is typed or chosen. A checkbox attribute holds its options, each with whether it is ticked."""
    chosen = [option for option, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
    return [clean_text(option) for option in chosen if option is not None and clean_text(option).strip()]


def _class_attribute(images: list[dict[str, Any]], wanted: str | None, path: Path) -> str | None:
    filled = {
        name
        for image in images
        for region in _regions(image)
        for name, value in (region.get("region_attributes") or {}).items()
        if not name.startswith(PREFIX) and _values(value)
    }
    matching = [name for name in filled if wanted is None or class_key(name) == class_key(wanted)]
    if wanted in filled:
        return wanted
    if len(matching) == 1 or not filled:
        return matching[0] if matching else None
    listed = ", ".join(f'"{name}"' for name in sorted(filled))
    if wanted is not None:
        listed += f', and none is "{wanted}"'
    raise InputError(
        f"its regions have the attributes {listed}. Pick one with {option_name('class_attribute')}.",
        code="ambiguous" if matching else "unknown_name",
        path=path,
        option="class_attribute",
    )


def _part(region: dict[str, Any], attribute: str | None, options: dict[str, Any], place: Place) -> Part:
    attributes = region.get("region_attributes") or {}
    shape = region["shape_attributes"]
    area = _area(shape)
    chosen = _values(attributes.get(attribute))
    if len(chosen) > 1 and area is not None:
        raise BadValueError(f"has several classes ticked ({', '.join(chosen)}). Tick only one.", "ambiguous")
    label = chosen[0] if chosen else None
    # Options are often numbered, with the class as their description.
    if label is not None and label.isdecimal() and options.get(label):
        label = clean_text(options[label])
    group_id = next(iter(_values(attributes.get(GROUP_ID))), None)
    points = shapes.points([shape["cx"], shape["cy"]]) if shape["name"] == "point" else None
    return Part(label, place, area, group_id, _values(attributes.get(MARKS)), points)


def _area(shape: dict[str, Any]) -> np.ndarray | None:
    kind = shape["name"]
    if kind in ("polygon", "polyline"):
        if len(shape["all_points_x"]) != len(shape["all_points_y"]):
            raise BadValueError("has different numbers of x and y coordinates. Draw it again.")
        return shapes.points(list(zip(shape["all_points_x"], shape["all_points_y"], strict=True)))
    if kind == "rect":
        # After a COCO import, VIA saves each of these numbers in a list.
        corner, extent = shapes.numbers([shape[key] for key in ("x", "y", "width", "height")]).reshape(2, 2)
        return shapes.rectangle(np.array([corner, corner + extent]))
    if kind == "circle":
        return shapes.ellipse([shape["cx"], shape["cy"]], [shape["r"], shape["r"]])
    if kind == "ellipse":
        return shapes.ellipse([shape["cx"], shape["cy"]], [shape["rx"], shape["ry"]], shape.get("theta") or 0)
    if kind == "point":
        return None
    raise BadValueError(f'has the unknown shape "{clean_text(kind)}". Draw it as a polygon.', "unsupported")


VIA = LabelFormat(
    title="VIA 1 or 2",
    suffixes=(".json", ".csv", ".tsv"),
    recognise=is_via,
    read=read_via,
    write=write_project,
    note="a VIA project, or a CSV export if the name ends in .csv",
)
VIA_EXPORT = LabelFormat(title=VIA.title, write=write_export, note="VIA's JSON export")
