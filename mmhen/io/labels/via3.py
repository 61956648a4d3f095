"""The VGG Image Annotator 3: projects of images. They are put into the form of VIA 2, and read as that."""

from collections import defaultdict
from typing import Any
from urllib.parse import unquote

import numpy as np

from mmhen.errors import BadValueError
from mmhen.io.labels import shapes
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.reading import ParseContext, read_label_json
from mmhen.io.labels.via import read_project
from mmhen.io.names import natural_order
from mmhen.io.text import clean_text

_IMAGE = 2
_BY_PATH = 3
_CHECKBOX = 2
_TEXT = 1
_SHAPES = (
    "point",
    "rect",
    "circle",
    "ellipse",
    "line",
    "polyline",
    "polygon",
    "extreme_rect",
    "extreme_circle",
)
"""VIA 3 numbers them from 1."""
_KEYS = {
    "point": ("cx", "cy"),
    "rect": ("x", "y", "width", "height"),
    "circle": ("cx", "cy", "r"),
    "ellipse": ("cx", "cy", "rx", "ry"),
}


def is_via3(file: LabelFile) -> bool:
    content = file.parse(read_label_json)
    return isinstance(content, dict) and content.keys() >= {"project", "file", "metadata"}


def read_via3(context: ParseContext, file: LabelFile) -> None:
    content = file.parse(read_label_json)
    files = {key: content["file"][key] for key in sorted(content["file"], key=natural_order)}
    if any(int(entry.get("type", _IMAGE)) != _IMAGE for entry in files.values()):
        raise BadValueError(
            "is a VIA 3 project of video or sound, and mmhen reads only projects of images. Save frames "
            "with mmhen frames, and label those.",
            "unsupported",
        )
    regions = defaultdict(list)
    touched = set()
    for key, entry in content["metadata"].items():
        with context.checking(file.path, f"region {key}"):
            view = clean_text(entry["vid"])
            (file_id,) = map(clean_text, content["view"][view]["fid_list"] if "view" in content else [view])
            if file_id not in files:
                raise BadValueError("is for an image that the project does not list. Remove it.")
            attributes = _attributes(entry.get("av") or {}, content.get("attribute") or {})
            if entry.get("xy"):
                regions[file_id].append(
                    {"shape_attributes": _shape(entry["xy"]), "region_attributes": attributes}
                )
            elif any(attributes.values()):
                touched.add(file_id)
    images = {
        key: {"filename": _file_name(entry), "regions": regions[key], "touched": key in touched}
        for key, entry in files.items()
    }
    prefixes = content.get("config", {}).get("file", {}).get("loc_prefix") or {}
    folder = _as_path(prefixes.get(str(_BY_PATH)) or prefixes.get("1") or "")
    project = {"_via_img_metadata": images, "_via_settings": {"core": {"default_filepath": folder}}}
    read_project(context, file.path, project)


def _file_name(entry: dict[str, Any]) -> str:
    by_path = int(entry.get("loc", 0)) == _BY_PATH and entry.get("src")
    return _as_path(entry["src"]) if by_path else clean_text(entry["fname"])


def _as_path(address: str) -> str:
    return unquote(address.removeprefix("file://")) if address.startswith("file://") else address


def _attributes(values: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """By name, with each option's id replaced by its text."""
    named: dict[str, Any] = {}
    for key, value in values.items():
        definition = definitions.get(key, {})
        name = clean_text(definition.get("aname", key))
        kind = int(definition.get("type", _TEXT))
        options = definition.get("options") or {}
        if kind == _TEXT or value is None:
            named[name] = value
        else:
            chosen = clean_text(value).split(",") if kind == _CHECKBOX else [clean_text(value)]
            named[name] = {options.get(option) or option: True for option in chosen if option}
    return named


def _shape(xy: list[Any]) -> dict[str, Any]:
    number, *values = xy
    kind = dict(enumerate(_SHAPES, 1)).get(int(number))
    if kind is None:
        raise BadValueError(
            f"has the unknown shape {clean_text(number)}. Draw it as a polygon.", "unsupported"
        )
    if kind in _KEYS:
        return {"name": kind} | dict(zip(_KEYS[kind], values, strict=True))
    points = shapes.points(values)
    if kind == "extreme_rect":
        points = shapes.rectangle(points)
    elif kind == "extreme_circle":
        # The centre is equally far from the three points.
        squares = (points**2).sum(axis=1)
        centre = np.linalg.solve(2 * (points[1:] - points[0]), squares[1:] - squares[0])
        points = shapes.ellipse(centre, np.linalg.norm(points[0] - centre))
    return {"name": "polygon", "all_points_x": points[:, 0].tolist(), "all_points_y": points[:, 1].tolist()}


VIA3 = LabelFormat(title="VIA 3", suffixes=(".json",), recognise=is_via3, read=read_via3)
