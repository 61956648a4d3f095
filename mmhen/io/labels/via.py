"""Reading the VGG Image Annotator, 1.x and 2.x: its project file, and its JSON and CSV exports."""

import csv
import io
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import BadValueError
from mmhen.io.files import parse_json
from mmhen.io.labels import shapes
from mmhen.io.labels.parts import Part, add_parts
from mmhen.io.labels.reading import (
    FORMAT_VERSION,
    ImageAnnotations,
    ParseContext,
    check_label_version,
    read_origin,
)
from mmhen.io.labels.sizes import drawn_size, turn_upright
from mmhen.io.names import safe_name
from mmhen.io.text import MAX_TEXT_BYTES, clean_text, read_text
from mmhen.progress import with_progress
from mmhen.structures.classes import class_key

NO_REGIONS = "VIA images with no regions: kept as images with no birds; remove any that are not labelled yet"

COLUMNS = (
    "filename",
    "file_size",
    "file_attributes",
    "region_count",
    "region_id",
    "region_shape_attributes",
    "region_attributes",
)
# Our own attributes: region marks, the id that joins a bird's parts, and facts about an image.
MARKS, GROUP_ID, PREFIX = "mmhen_marks", "mmhen_bird", "mmhen_"


def is_via(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    return "_via_img_metadata" in content or any(
        isinstance(e, dict) and "regions" in e for e in content.values()
    )


def is_via_csv(path: Path) -> bool:
    with path.open("rb") as file:
        return b"region_shape_attributes" in file.read(4096).replace(b"\0", b"").lower()


def load_via_csv(reading: ParseContext, path: Path) -> dict[str, Any]:
    """As the JSON export would have it."""
    csv.field_size_limit(MAX_TEXT_BYTES)
    lines = io.StringIO(read_text(path), newline="")
    above, header = next(((n, row) for n, row in enumerate(lines, 1) if COLUMNS[5] in row.lower()), (0, ""))
    if not header:
        raise BadValueError("is not UTF-8 text. Save it again, as UTF-8.")
    # A spreadsheet saves with the separator of its locale.
    delimiter = max(",;\t|", key=header.count)
    columns = [name.strip(' #"').lower() for name in next(csv.reader([header], delimiter=delimiter))]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=f"{delimiter} " in header)
    images: dict[str, Any] = {}
    for cells in rows:
        with reading.checking(place := f"{path}, line {above + rows.line_num}"):
            if not "".join(cells).strip():
                continue
            # VIA puts no quotes round a file name that holds a comma.
            if (extra := len(cells) - len(columns)) > 0 and cells[-1].strip():
                cells[: extra + 1] = [delimiter.join(cells[: extra + 1])]
            row = dict(zip_longest(columns, cells, fillvalue=""))
            name = row["filename"].strip()
            if not row[COLUMNS[5]].strip():
                raise BadValueError(f"has no {COLUMNS[5]}. Remove the row, or export the file again.")
            attributes, shape, region = (
                parse_json(row[COLUMNS[n]].strip() or "{}", place) for n in (2, 5, 6)
            )
            image = {
                "filename": name,
                "size": row.get("file_size", "").strip(),
                "file_attributes": attributes,
            }
            image = images.setdefault(f"{name}/{image['size']}", image | {"regions": []})
            if shape:
                image["regions"].append({"shape_attributes": shape, "region_attributes": region})
    return images


def read_via(reading: ParseContext, path: Path, content: dict[str, Any], class_attribute: str | None) -> None:
    images = list(content.get("_via_img_metadata", content).values())
    attribute = _class_attribute(images, class_attribute)
    options = content.get("_via_attributes", {}).get("region", {}).get(attribute, {}).get("options", {})
    here = path.absolute().parent
    default = content.get("_via_settings", {}).get("core", {}).get("default_filepath")
    subfolders = cache(lambda: sorted([*here.glob("[!.]*/"), *here.glob("[!.]*/[!.]*/")]))
    for image in with_progress(images, f"Reading {path.name}"):
        with reading.checking(path):
            stated = clean_text(image["filename"]).replace("\\", "/")
            attributes = (image.get("file_attributes") or {}).items()
            ours = {
                key.removeprefix(PREFIX): value
                for key, value in attributes
                if key.startswith(PREFIX) and value
            }
            check_label_version(int(ours.get("version") or FORMAT_VERSION))
            if "simulated" in ours:
                reading.info["simulated"] = True
            name, place = safe_name(clean_text(ours.get("name") or stated)), f"{path}, image {stated}"
            folders = [here / clean_text(at).replace("\\", "/") for at in (ours.get("folder"), default) if at]
            folders += [here, here / "images", here.parent / "images", here.parent]
            found = reading.find_file(folder / tried for tried in (stated, name) for folder in folders)
            folder, length = here, str(image.get("size"))
            if not ours and (found is None or str(found.stat().st_size) != length):
                # VIA keeps no folder, and tells files of one name apart by their length in bytes.
                namesakes = filter(None, (reading.find_file([at / name]) for at in subfolders()))
                exact = [file for file in namesakes if str(file.stat().st_size) == length]
                if len(exact) == 1:
                    found, folder = exact[0], exact[0].parents[name.count("/")]
            size = shapes.checked_size(ours.get("height"), ours.get("width"))
            size, turn = drawn_size(reading, name, found, size, place)
            sheet = ImageAnnotations(path, folder, name, size, found, origin=read_origin(ours))
            parts = []
            for number, region in enumerate(_regions(image), 1):
                with reading.checking(where := f"{place}, region {number}"):
                    parts.append(_part(region, attribute, options, where))
            if not _regions(image) and not ours:
                reading.remark(NO_REGIONS, place)
            add_parts(reading, sheet, parts)
            turn_upright(sheet, turn)
            reading.sheets.append(sheet)


def _regions(image: dict[str, Any]) -> list[dict[str, Any]]:
    regions = image["regions"] or []
    return list(regions.values()) if isinstance(regions, dict) else regions


def _values(value: Any) -> list[str]:
    """What is typed or chosen. A checkbox attribute holds its options, each with whether it is ticked."""
    chosen = [option for option, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
    return [clean_text(option) for option in chosen if option is not None and clean_text(option).strip()]


def _class_attribute(images: list[dict[str, Any]], wanted: str | None) -> str | None:
    filled = {
        name
        for image in images
        for region in _regions(image)
        for name, value in (region.get("region_attributes") or {}).items()
        if not name.startswith(PREFIX) and _values(value)
    }
    fitting = [name for name in filled if wanted is None or class_key(name) == class_key(wanted)]
    if wanted in filled:
        return wanted
    if len(fitting) == 1 or not filled:
        return fitting[0] if fitting else None
    listed = ", ".join(f'"{name}"' for name in sorted(filled))
    cause = "" if wanted is None else f', and none is "{wanted}"'
    raise BadValueError(f"its regions have the attributes {listed}{cause}. Pick one with --class-attribute.")


def _part(region: dict[str, Any], attribute: str | None, options: dict[str, Any], place: str) -> Part:
    attributes = region.get("region_attributes") or {}
    area, chosen = _area(region["shape_attributes"]), _values(attributes.get(attribute))
    if len(chosen) > 1 and area is not None:
        raise BadValueError(f"has several classes ticked ({', '.join(chosen)}). Leave one.")
    label = chosen[0] if chosen else None
    # Options are often numbered, with the class as their description.
    if label is not None and label.isdecimal() and options.get(label):
        label = clean_text(options[label])
    group_id = next(iter(_values(attributes.get(GROUP_ID))), None)
    return Part(label, place, area, group_id, _values(attributes.get(MARKS)))


def _area(shape: dict[str, Any]) -> np.ndarray | None:
    kind = shape["name"]
    if kind in ("polygon", "polyline"):
        if len(shape["all_points_x"]) != len(shape["all_points_y"]):
            raise BadValueError("has not as many x as y coordinates. Draw it again.")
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
    raise BadValueError(f'has the unknown shape "{clean_text(kind)}". Draw it as a polygon.')
