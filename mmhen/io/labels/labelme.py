"""Labelme: one JSON file for each image."""

import base64
import filecmp
import io
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from mmhen.errors import BadValueError, InputError, Problem
from mmhen.imaging.crop import cut_mask
from mmhen.io.checking import Place
from mmhen.io.files import write_json
from mmhen.io.image import IMAGE_SUFFIXES, image_size, read_image
from mmhen.io.labels import shapes
from mmhen.io.labels.editable import shapes_of
from mmhen.io.labels.embedded import copy_image, has_high_bit_depth, has_pixels, load_pixels
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.parts import Part, add_parts
from mmhen.io.labels.reading import (
    FORMAT_VERSION,
    ImageAnnotations,
    ParseContext,
    check_label_version,
    origin_of,
    read_label_json,
    read_origin,
    simulated_mark,
)
from mmhen.io.labels.sizes import drawn_size, labelled_size, turn_upright
from mmhen.io.names import distinct_stems, safe_name, without_suffix
from mmhen.io.text import clean_text
from mmhen.progress import with_progress
from mmhen.structures import LabelledImage, LabelSet, Mask, Remark, Size

KEPT = "images that already have a label file: that file was kept, and no new one was written"
LABELME_VERSION = "5.2.1"


def is_labelme(file: LabelFile) -> bool:
    content = file.parse(read_label_json)
    return isinstance(content, dict) and "shapes" in content


def read_labelme(context: ParseContext, file: LabelFile) -> None:
    path = file.path
    content = file.parse(read_label_json)
    ours = content.get("mmhen") or {}
    check_label_version(ours.get("version", FORMAT_VERSION))
    if ours.get("simulated"):
        context.info["simulated"] = True
    stated_path = clean_text(content.get("imagePath") or f"{path.stem}.png").replace("\\", "/")
    name = PurePosixPath(safe_name(stated_path)).name
    stated = shapes.checked_size(content.get("imageHeight"), content.get("imageWidth"))
    here = path.absolute().parent
    same_stem = context.find_file(here / f"{path.stem}{suffix}" for suffix in sorted(IMAGE_SUFFIXES))
    named = context.find_file([here / stated_path, here / name])
    found = named or same_stem or context.find_file([here.parent / "images" / name])
    if found is None and not content.get("imageData"):
        found = context.find_moved(stated_path, path, [here, here.parent / "images"])
    source: Path | io.BytesIO | None = found
    # Labelme shows imageData wherever there is some. After files were renumbered, imagePath is another image.
    renumbered = named and same_stem and named.stem != same_stem.stem
    if content.get("imageData") and (found is None or renumbered or not _has_size(found, stated)):
        found = None
        source = io.BytesIO(base64.b64decode(content["imageData"]))
        name = safe_name(same_stem.name) if renumbered and same_stem else name
    name = safe_name(found.name) if found else name
    size, turn = drawn_size(context, name, source, stated, Place(path))
    folder = found.parent if found else here
    annotations = ImageAnnotations(
        path, folder, name, size, found, embedded=source is not found, origin=read_origin(ours)
    )
    parts = []
    for number, shape in enumerate(content["shapes"], 1):
        place = Place(path, f"shape {number}")
        with context.checking(*place):
            parts.append(_part(shape, size, place))
    add_parts(context, annotations, parts)
    turn_upright(annotations, turn)
    context.images.append(annotations)


def _has_size(image: Path, stated: Size | None) -> bool:
    try:
        return stated in (None, labelled_size(image))
    except InputError:
        return False


def _part(shape: dict[str, Any], size: Size, place: Place) -> Part:
    area = shape_area(shape, size, place)
    label = "" if shape["label"] is None else clean_text(shape["label"])
    group_id = None if shape.get("group_id") in (None, "") else clean_text(shape["group_id"])
    flags = [flag for flag, ticked in (shape.get("flags") or {}).items() if ticked]
    points = shapes.points(shape["points"]) if shape.get("shape_type") in ("point", "points") else None
    return Part(label if label.strip() else None, place, area, group_id, flags, points)


def shape_area(shape: dict[str, Any], size: Size, place: Place) -> np.ndarray | Mask | None:
    """An outline, or painted pixels. None for a point or a line."""
    kind = shape.get("shape_type") or "polygon"
    points = shapes.points(shape["points"])
    if kind in ("point", "points", "line", "linestrip") or len(points) < 2:
        return None
    # X-AnyLabeling saves Labelme files too, with "rotation" and with four corners to a rectangle.
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return points
    if kind == "rectangle":
        return shapes.rectangle(points)
    if kind == "circle":
        return shapes.ellipse(points[0], np.linalg.norm(points[1] - points[0]))
    if kind == "mask":
        stored = io.BytesIO(base64.b64decode(shape["mask"]))
        if np.greater(image_size(stored, *place), np.multiply(size, 2)).any():
            raise BadValueError("has a mask far larger than its image. Draw it again.", "too_large")
        painted = read_image(stored, *place).max(axis=2)
        left, top = points.min(axis=0).astype(int).tolist()
        return cut_mask(Mask.from_pixels(painted, left, top), size)
    raise BadValueError(
        f'has the unknown shape_type "{clean_text(kind)}". Draw it as a polygon.', "unsupported"
    )


def write_labelme(labels: LabelSet, folder: Path) -> list[Remark]:
    """Write each image with its label file beside it. Nothing that is already in `folder` is replaced."""
    names = distinct_stems(image.name for image in labels.images)
    remarks = []
    to_write = []
    for image in labels.images:
        path = folder / names[image.name]
        label_file = folder / f"{without_suffix(names[image.name])}.json"
        if label_file.exists():
            remarks.append(Remark(KEPT, str(label_file)))
        else:
            to_write.append((image, path, label_file))
    if taken := [path for image, path, _ in to_write if _is_another_image(path, image)]:
        cause = "is a different image with the same name. Choose another folder."
        raise InputError(*(Problem(cause, code="exists", path=path) for path in taken))
    for image, path, label_file in with_progress(to_write, "Writing Labelme files"):
        if has_pixels(image) and not path.exists():
            copy_image(image, path)
        write_json(label_file, _content(image, path.name, labels), indent=2)
    return remarks


def _is_another_image(path: Path, image: LabelledImage) -> bool:
    return path.exists() and not (image.path and filecmp.cmp(path, image.path, shallow=False))


def _image_data(image: LabelledImage) -> str | None:
    """Labelme 6 refuses a PNG of 16 bits. It is given the 8 that our models see, and the file stays whole."""
    if not (has_pixels(image) and has_high_bit_depth(image)):
        return None
    Image.fromarray(load_pixels(image)[..., 0]).save(stream := io.BytesIO(), "PNG")
    return base64.b64encode(stream.getvalue()).decode("ascii")


def _content(image: LabelledImage, file_name: str, labels: LabelSet) -> dict[str, Any]:
    drawn = [
        {
            "label": shape.label,
            "points": shape.points,
            "group_id": shape.group_id,
            "description": "",
            "shape_type": "rectangle" if len(shape.points) == 2 else "polygon",
            "flags": dict.fromkeys(shape.flags, True),
        }
        for shape in shapes_of(image.instances, labels.classes)
    ]
    content = labelme_content(drawn, file_name, image.instances.size)
    content["imageData"] = _image_data(image)
    content["mmhen"] |= origin_of(image) | simulated_mark(labels)
    return content


def labelme_content(drawn: list[dict[str, Any]], image_path: str, size: Size) -> dict[str, Any]:
    """A Labelme file with these shapes, for an image that is a file of its own."""
    return {
        "version": LABELME_VERSION,
        "flags": {},
        "shapes": drawn,
        "imagePath": image_path,
        "imageData": None,
        "imageHeight": size.height,
        "imageWidth": size.width,
        "mmhen": {"version": FORMAT_VERSION},
    }


LABELME = LabelFormat(
    title="Labelme",
    suffixes=(".json",),
    recognise=is_labelme,
    read=read_labelme,
    file_per_image=True,
    write=lambda labels, folder, _: write_labelme(labels, folder),
    is_folder=True,
    adds_to_folder=True,
)
