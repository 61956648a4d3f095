"""Pascal VOC, as LabelImg, Roboflow and CVAT save it: one XML file for each image."""

from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

import numpy as np

from mmhen.io.checking import Place
from mmhen.io.image import IMAGE_SUFFIXES
from mmhen.io.labels import shapes
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.parts import Part, add_parts
from mmhen.io.labels.reading import ImageAnnotations, ParseContext
from mmhen.io.labels.sizes import drawn_size, turn_upright
from mmhen.io.labels.xml_file import load_xml, root_tag, text_of
from mmhen.io.names import safe_name
from mmhen.io.text import clean_text


def is_voc(file: LabelFile) -> bool:
    """The LabelMe web tool has the same first tag, and other shapes."""
    return file.parse(root_tag) == "annotation" and file.parse(load_xml).find("object/polygon/pt") is None


def read_voc(context: ParseContext, file: LabelFile) -> None:
    path = file.path
    root = file.parse(load_xml)
    stated = clean_text(text_of(root, "filename") or f"{path.stem}.jpg").replace("\\", "/")
    name = PurePosixPath(safe_name(stated)).name
    folders = _image_folders(path.absolute().parent)
    # LabelImg opens the file that is named like the image. `filename` is stale once files are renamed.
    same_stem = [f"{path.stem}{suffix}" for suffix in sorted(IMAGE_SUFFIXES)]
    names = [name, *same_stem] if Path(name).stem == path.stem else [*same_stem, name]
    found = context.find_file(folder / tried for tried in names for folder in folders)
    found = found or context.find_moved(text_of(root, "path").replace("\\", "/") or stated, path, folders)
    name = safe_name(found.name) if found else name
    size = shapes.checked_size(*(float(text_of(root, f"size/{side}") or 0) for side in ("height", "width")))
    size, turn = drawn_size(context, name, found, size, Place(path))
    annotations = ImageAnnotations(path, (found or path).parent, name, size, found)
    # CVAT writes a file for every image, labelled or not.
    if text_of(root, "source/annotation") == "Unknown":
        annotations.project = path.parent
    parts = []
    for number, entry in enumerate(root.iterfind("object"), 1):
        place = Place(path, f"object {number}")
        with context.checking(*place):
            parts.append(_part(entry, place))
    add_parts(context, annotations, parts)
    turn_upright(annotations, turn)
    context.images.append(annotations)


def _image_folders(here: Path) -> list[Path]:
    """Annotations/cage1 holds the labels of JPEGImages/cage1."""
    base = next((at for at in (here, *here.parents) if at.name.lower() in ("annotations", "labels")), here)
    below = here.relative_to(base)
    return [here, *(base.parent / images / below for images in ("JPEGImages", "images", "Images"))]


def _part(entry: Element, place: Place) -> Part:
    label = clean_text(text_of(entry, "name")) or None
    # VOC's own scoring counts a difficult object neither for nor against.
    flags = ["ignored"] if text_of(entry, "difficult").lower() in ("1", "true") else []
    if len(polygon := entry.findall("polygon/*")) >= 6:
        return Part(label, place, shapes.points([number.text for number in polygon]), flags=flags)
    return Part(label, place, shapes.rectangle(_box_corners(entry)), flags=[*flags, "box_only"])


def _box_corners(entry: Element) -> np.ndarray:
    def numbers(parent: str, *keys: str) -> np.ndarray:
        return shapes.numbers([text_of(entry, f"{parent}/{key}").replace(",", ".") for key in keys])

    # roLabelImg's turned box.
    if entry.find("robndbox") is not None:
        centre, extent = numbers("robndbox", "cx", "cy", "w", "h").reshape(2, 2)
        box = shapes.bounds(np.array([centre - extent / 2, centre + extent / 2]))
        return shapes.turned_corners(box, numbers("robndbox", "angle").item())
    box = shapes.bounds(numbers("bndbox", "xmin", "ymin", "xmax", "ymax").reshape(2, 2))
    degrees = text_of(entry, "attributes/attribute[name='rotation']/value") or 0
    return shapes.turned_corners(box, np.radians(shapes.numbers(degrees)).item())


VOC = LabelFormat(
    title="Pascal VOC", suffixes=(".xml",), recognise=is_voc, read=read_voc, file_per_image=True
)
