"""CVAT's XML 1.1, for images and for video."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from mmhen.errors import BadValueError
from mmhen.imaging.crop import cut_mask
from mmhen.io.checking import Place
from mmhen.io.image import IMAGE_SUFFIXES
from mmhen.io.labels import shapes
from mmhen.io.labels.assemble import split_from_name
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.parts import Part, add_parts
from mmhen.io.labels.reading import ImageAnnotations, ParseContext, read_origin
from mmhen.io.labels.sizes import drawn_size, turn_upright
from mmhen.io.labels.xml_file import load_xml, root_tag, text_of
from mmhen.io.names import safe_name
from mmhen.io.text import clean_text
from mmhen.progress import with_progress
from mmhen.structures import Mask, Size
from mmhen.structures.classes import class_key

_NOT_BIRDS = ("tag", "points", "polyline", "skeleton")
_GEOMETRY = ("points", "xtl", "ytl", "xbr", "ybr", "cx", "cy", "rx", "ry", "rotation", "rle", "left", "top")


def read_cvat(context: ParseContext, file: LabelFile) -> None:
    path = file.path
    root = load_xml(path)
    start = len(context.images)
    images = root.findall("image")
    subsets = {image.get("subset") for image in images}
    for image in with_progress(images, f"Reading {path.name}"):
        with context.checking(path, f"image {image.get('name')}"):
            _read_image(context, path, image, len(subsets) > 1)
    if root.find("track") is not None:
        _read_video(context, path, root)
    # The list also has the labels of tags and points, which are no classes.
    used = {bird.label for image in context.images[start:] for bird in image.birds}
    listed = (text_of(label, "name") for label in root.iterfind("meta/*/labels/label"))
    context.declared.extend(name for name in listed if name in used)


def _read_image(context: ParseContext, path: Path, image: Element, has_subsets: bool) -> None:
    stated = clean_text(image.attrib["name"]).replace("\\", "/")
    subset = safe_name(image.get("subset") or "default")
    here = path.absolute().parent
    folders = [here / "images" / subset, here / "images", here, here.parent / "images"]
    # The frames of a video are named without a suffix.
    names = [stated, safe_name(stated), *(stated + suffix for suffix in sorted(IMAGE_SUFFIXES))]
    found = context.find_file(folder / name for name in names for folder in folders)
    moved = None if found else context.find_moved(stated, path, folders)
    found = found or moved
    name = safe_name(stated)
    if found and Path(name).suffix.lower() != found.suffix.lower():
        name += found.suffix
    size = shapes.checked_size(image.get("height"), image.get("width"))
    folder = here / subset if has_subsets else here
    annotations = _add_frame(context, path, name, found, size, list(image))
    annotations.folder = moved.parent if moved and "/" not in name else folder
    if has_subsets and (split := split_from_name(subset)):
        annotations.origin["split"] = split


def _read_video(context: ParseContext, path: Path, root: Element) -> None:
    tracks = root.findall("track")
    if len({track.get("task_id") for track in tracks}) > 1:
        raise BadValueError(
            "contains the tracks of several CVAT tasks, whose frames cannot be distinguished. Export the "
            'project as "CVAT for images", or export each task by itself.',
            "unsupported",
        )
    drawn, last_touched = _shapes_by_frame(tracks)
    here = path.absolute().parent
    folders = [here / "images" / safe_name(tracks[0].get("subset") or "default"), here / "images", here]
    files = {
        int(file.stem.removeprefix("frame_")): file.resolve()
        for folder in reversed(folders)
        for file in folder.glob("frame_*")
        if file.suffix.lower() in IMAGE_SUFFIXES and file.stem.removeprefix("frame_").isdecimal()
    }
    size = shapes.checked_size(
        *(text_of(root, f"meta//original_size/{side}") for side in ("height", "width"))
    )
    # A job may be only a part of the video.
    first = int(text_of(root, "meta/*/start_frame") or 0)
    last = float(text_of(root, "meta/*/stop_frame") or "inf")
    origin = read_origin({"video": text_of(root, "meta//source") or text_of(root, "meta/task/name")})
    frames = sorted(drawn.keys() | {frame for frame in files if first <= frame <= last})
    for frame in with_progress(frames, f"Reading {path.name}"):
        with context.checking(path, f"frame {frame}"):
            found = files.get(frame)
            name = safe_name(found.name) if found else f"frame_{frame:06}.PNG"
            annotations = _add_frame(context, path, name, found, size, drawn[frame])
            annotations.origin |= origin
            annotations.carried_over = frame > last_touched and bool(drawn[frame])


def _shapes_by_frame(tracks: list[Element]) -> tuple[dict[int, list[Element]], int]:
    """Also the last frame that a person worked on. CVAT repeats a track's last shape to the video's end."""
    drawn = defaultdict(list)
    last_touched = -1
    for track in tracks:
        previous = None
        for shape in track:
            if shape.tag == "attribute":
                continue
            frame = int(shape.attrib["frame"])
            if shape.get("outside") == "1":
                last_touched = max(last_touched, frame - 1)
                continue
            geometry = list(map(shape.get, _GEOMETRY))
            if shape.get("keyframe") != "0" or geometry != previous:
                last_touched = max(last_touched, frame)
            previous = geometry
            shape.attrib |= {key: track.attrib[key] for key in ("label", "group_id") if key in track.attrib}
            drawn[frame].append(shape)
    return drawn, last_touched


def _add_frame(
    context: ParseContext,
    path: Path,
    name: str,
    found: Path | None,
    stated: Size | None,
    drawn: list[Element],
) -> ImageAnnotations:
    size, turn = drawn_size(context, name, found, stated, Place(path, f"image {name}"))
    annotations = ImageAnnotations(path, path.parent, name, size, found, project=path, touched=bool(drawn))
    parts = []
    for number, shape in enumerate(drawn, 1):
        place = Place(path, f"image {name}, shape {number}")
        if shape.tag != "tag":
            with context.checking(*place):
                parts.append(_part(shape, size, place, context.class_attribute))
    add_parts(context, annotations, parts)
    turn_upright(annotations, turn)
    context.images.append(annotations)
    return annotations


def _part(shape: Element, size: Size, place: Place, class_attribute: str | None) -> Part:
    label = shape.get("label", "")
    for attribute in shape.iterfind("attribute"):
        if class_attribute and class_key(attribute.get("name", "")) == class_key(class_attribute):
            label = (attribute.text or "").replace("__undefined__", "")
    group_id = None if shape.get("group_id") in (None, "", "0") else shape.get("group_id")
    flags = ["box_only"] if shape.tag == "box" else []
    points = _points(shape) if shape.tag == "points" else None
    return Part(clean_text(label).strip() or None, place, _area(shape, size), group_id, flags, points)


def _points(shape: Element) -> np.ndarray:
    return shapes.points([pair.split(",") for pair in shape.attrib["points"].split(";") if pair.strip()])


def _area(shape: Element, size: Size) -> np.ndarray | Mask | None:
    values = shape.attrib
    theta = np.radians(shapes.numbers(values.get("rotation") or 0)).item()
    if shape.tag == "polygon":
        return _points(shape)
    if shape.tag == "box":
        corners = shapes.points([values[key] for key in ("xtl", "ytl", "xbr", "ybr")])
        return shapes.rectangle(shapes.turned_corners(shapes.bounds(corners), theta))
    if shape.tag == "ellipse":
        return shapes.ellipse([values["cx"], values["cy"]], [values["rx"], values["ry"]], theta)
    if shape.tag == "mask":
        return _brush_mask(values, size)
    if shape.tag in _NOT_BIRDS:
        return None
    raise BadValueError(f'has the unknown shape "{shape.tag[:40]}". Draw it as a polygon.', "unsupported")


def _brush_mask(values: Mapping[str, str], size: Size) -> Mask:
    """The runs go row by row through the mask's own box, and start with the background."""
    keys = ("left", "top", "width", "height")
    left, top, width, height = shapes.numbers([values[key] for key in keys]).astype(int).tolist()
    if width > 2 * size.width or height > 2 * size.height:
        raise BadValueError("has a mask far larger than its image. Draw it again.", "too_large")
    runs = np.array(values["rle"].split(","), dtype=np.int64)
    area = width * height
    if min(width, height) < 1 or runs.min() < 0 or runs.max() > area or runs.sum() != area:
        raise BadValueError("has a damaged mask: its runs do not fill its box. Export the file again.")
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return cut_mask(Mask.from_pixels(pixels, left, top), size)


CVAT = LabelFormat(
    title="CVAT",
    suffixes=(".xml",),
    recognise=lambda file: file.parse(root_tag) == "annotations",
    read=read_cvat,
)
