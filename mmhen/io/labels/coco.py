"""COCO instance files. What we add to them is in extra keys, which other readers pass over."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from mmhen.errors import BadValueError
from mmhen.io.checking import Place
from mmhen.io.image import is_image
from mmhen.io.labels import shapes
from mmhen.io.labels.assemble import written_info
from mmhen.io.labels.image_paths import embedded_remarks, locate_images
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.reading import (
    FORMAT_VERSION,
    Annotation,
    ImageAnnotations,
    ParseContext,
    check_label_version,
    origin_of,
    read_info,
    read_label_json,
    read_origin,
)
from mmhen.io.labels.sizes import drawn_size, turn_upright
from mmhen.io.names import safe_name
from mmhen.io.text import clean_text
from mmhen.progress import with_progress
from mmhen.structures import UNSURE, Instances, LabelSet, Mask, Remark, Size
from mmhen.structures.classes import UNSURE_LABEL


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def read_categories(content: dict[str, Any]) -> dict[str, str]:
    """Names by id, in the order of the ids, without a parent that only heads the others (Roboflow's)."""
    categories = content.get("categories") or []
    names = {clean_text(category["id"]): clean_text(category["name"]) for category in categories}
    # VIA's COCO export lists the categories once for each image.
    if any(names[clean_text(category["id"])] != clean_text(category["name"]) for category in categories):
        raise BadValueError("gives two categories the same id. Export the file again.")
    used = {clean_text(entry["category_id"]) for entry in content["annotations"] if "category_id" in entry}
    children = defaultdict(set)
    for category in categories:
        children[str(category.get("supercategory"))].add(clean_text(category["id"]))
    names = {key: name for key, name in names.items() if key in used or not children[name] - {key}}
    return {key: names[key] for key in (sorted(names, key=int) if all(map(str.isdecimal, names)) else names)}


def read_coco(context: ParseContext, path: Path, content: dict[str, Any], split: str | None = None) -> None:
    """`split` says that the file is that split of a prepared data set."""
    ours = content.get("mmhen") or {}
    check_label_version(ours.get("version", FORMAT_VERSION))
    categories = read_categories(content)
    context.declared.extend(categories.values())
    context.coco_categories = categories
    context.augmented |= bool(ours.get("augmented"))
    context.info |= read_info(content.get("info"))
    entries: dict[str, list[tuple[int, Any]]] = {clean_text(image["id"]): [] for image in content["images"]}
    if len(entries) < len(content["images"]):
        raise BadValueError("gives two images the same id. Export the file again.")
    for number, entry in enumerate(content["annotations"], 1):
        with context.checking(path, f"annotation {number}"):
            if (image_id := clean_text(entry["image_id"])) not in entries:
                raise BadValueError(f"is for image {image_id}, which the file does not list. Remove it.")
            entries[image_id].append((number, entry))
    folders = [path.parent.parent / "images"] if split else _image_folders(path, ours)
    # These list only images that were finished: by us, by a model, or by a person in Roboflow.
    is_finished = (
        bool(ours) or _is_from_roboflow(content) or any("score" in e for e in content["annotations"])
    )
    all_brushed = not ours and _is_all_brushed(content["annotations"])
    for image in with_progress(content["images"], f"Reading {path.name}"):
        place = Place(path, f"image {image.get('file_name', image['id'])}")
        with context.checking(*place):
            stated = clean_text(image["file_name"]).replace("\\", "/")
            name = safe_name(clean_text(image.get("name", stated)) if ours else stated)
            found = context.find_file(folder / tried for tried in (stated, name) for folder in folders)
            moved = None if found or split else context.find_moved(stated, path, folders)
            found = found or moved
            size = shapes.checked_size(image.get("height"), image.get("width"))
            turn = None
            # `prepare` has already checked the sizes of its own images.
            if not (ours and split and found and size and stated == name and is_image(found)):
                size, turn = drawn_size(context, name, found, size, place)
            origin = read_origin(image) | ({"split": split} if split else {})
            annotations = ImageAnnotations(
                path, path.parent, name, size, found, origin=origin, coco_id=clean_text(image["id"])
            )
            if moved and not ours and "/" not in name and name != stated:
                annotations.folder = moved.parent
            annotations.project = None if is_finished else path
            annotations.touched = bool(entries[clean_text(image["id"])])
            for number, entry in entries[clean_text(image["id"])]:
                where = Place(path, f"annotation {number}")
                with context.checking(*where):
                    context.add(annotations, _to_annotation(entry, categories, size, where, all_brushed))
            turn_upright(annotations, turn)
            context.images.append(annotations)


def _is_from_roboflow(content: dict[str, Any]) -> bool:
    return all(".rf." in str(image.get("file_name")) for image in content["images"])


def _is_all_brushed(entries: list[dict[str, Any]]) -> bool:
    """Whether `iscrowd` only says that a mask is an RLE. A true crowd is one for each image and class."""
    if any("attributes" in entry for entry in entries):
        return False
    if not all(_is_set(e.get("iscrowd")) and isinstance(e.get("segmentation"), dict) for e in entries):
        return False
    return len({(str(e.get("image_id")), str(e.get("category_id"))) for e in entries}) < len(entries)


def _is_set(value: Any) -> bool:
    return value in (1, "1", "true")


def _image_folders(path: Path, ours: dict[str, Any]) -> list[Path]:
    here = path.absolute().parent
    part = path.stem.rpartition("_")[2]
    folders = [here / clean_text(ours["image_folder"])] if "image_folder" in ours else []
    for base in (here, here.parent):
        # The parent may hold another folder's images of the same names, so it is tried last.
        folders += [base / "images" / part, base / part, base / "images", base]
    return folders


def _to_annotation(
    entry: dict[str, Any], categories: dict[str, str], size: Size, place: Place, all_brushed: bool
) -> Annotation:
    # VIA's COCO export gives a region with no class no category.
    category = clean_text(entry["category_id"]) if categories and "category_id" in entry else None
    if category is not None and category not in categories:
        raise BadValueError(f"has category {category}, which the file does not list. Add it to categories.")
    label = UNSURE_LABEL if entry.get("unsure") else categories.get(category or "")
    box = shapes.coco_box(entry["bbox"]) if entry.get("bbox") else None
    mask = read_segmentation(entry.get("segmentation"), size)
    # CVAT adds these. It marks every brush mask and ellipse as a crowd, and gives a turned box unturned.
    attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
    brushed = all_brushed or ("occluded" in attributes and isinstance(entry.get("segmentation"), dict))
    marks = [entry.get("ignore"), *(attributes.get(key) for key in ("is_crowd", "iscrowd", "crowd"))]
    ignored = any(map(_is_set, marks)) or (_is_set(entry.get("iscrowd")) and not brushed)
    if box and mask is None and attributes.get("rotation"):
        box = shapes.bounds(shapes.turned_corners(box, np.radians(float(attributes["rotation"]))))
    return Annotation(label, place, mask, box, ignored, bool(entry.get("model_labelled")))


def read_segmentation(segmentation: Any, size: Size) -> Mask | None:
    """None if there is neither an RLE nor an outline of three points."""
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return shapes.rle_mask(segmentation, size)
    # VIA's COCO export leaves out the outer list.
    parts = segmentation if isinstance(segmentation[0], list | np.ndarray) else [segmentation]
    outlines = [outline for outline in map(shapes.points, parts) if len(outline) >= 3]
    return shapes.fill(outlines, size) if outlines else None


def coco_bbox(box: np.ndarray) -> list[float]:
    return np.concatenate([box[:2], box[2:] - box[:2]]).round(shapes.DECIMALS).tolist()


def write_coco(
    labels: LabelSet,
    path: Path,
    first_id: int = 1,
    image_folder: str | None = None,
    file_names: Mapping[str, str] | None = None,
) -> None:
    """Write entry by entry. `file_names` are the images' paths in `image_folder`, where not their names."""
    ours: dict[str, object] = {"version": FORMAT_VERSION, "augmented": labels.augmented}
    if image_folder is not None:
        ours["image_folder"] = image_folder
    head = {
        "info": written_info(labels),
        "mmhen": ours,
        "categories": [{"id": n, "name": name} for n, name in enumerate(labels.classes or [UNSURE_LABEL], 1)],
    }
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(json.dumps(head)[:-1] + ',\n"images": ')
        write_list(file, _image_entries(labels, first_id, file_names or {}))
        file.write(',\n"annotations": ')
        write_list(file, _annotation_entries(labels, first_id))
        file.write("}\n")


def write_list(file: TextIO, entries: Iterable[dict[str, Any]]) -> None:
    """A JSON list with an entry a line, in ASCII: pycocotools opens files in the system's code page."""
    file.write("[")
    for index, entry in enumerate(entries):
        file.write((",\n" if index else "\n") + json.dumps(entry, separators=(",", ":"), allow_nan=False))
    file.write("\n]")


def _image_entries(
    labels: LabelSet, first_id: int, file_names: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    for image_id, image in enumerate(labels.images, first_id):
        height, width = image.instances.size
        file_name = file_names.get(image.name, image.name)
        entry = {"id": image_id, "file_name": file_name, "width": width, "height": height}
        yield entry | ({} if file_name == image.name else {"name": image.name}) | origin_of(image)


def _annotation_entries(labels: LabelSet, first_id: int) -> Iterator[dict[str, Any]]:
    number = 0
    for image_id, image in enumerate(labels.images, first_id):
        for row in range(len(image.instances)):
            number += 1
            yield {"id": number, "image_id": image_id} | _annotation_entry(image.instances, row)


def _annotation_entry(instances: Instances, row: int) -> dict[str, Any]:
    mask = instances.masks[row]
    label = int(instances.labels[row])
    bbox = coco_bbox(instances.boxes[row])
    segmentation: object = []
    if mask is not None:
        outlines = [outline.round(shapes.DECIMALS).ravel().tolist() for outline in mask.polygons]
        segmentation = outlines or mask.to_rle(instances.size)
    entry = {
        # To other readers an unsure bird is a crowd of the first class.
        "category_id": max(label, 0) + 1,
        "bbox": bbox,
        "area": bbox[2] * bbox[3] if mask is None else mask.area,
        "iscrowd": int(instances.ignored[row]),
        "segmentation": segmentation,
    }
    marks = {"unsure": label == UNSURE, "model_labelled": instances.model_labelled[row]}
    return entry | {key: True for key, value in marks.items() if value}


def _write(labels: LabelSet, path: Path, final_path: Path) -> list[Remark]:
    images = locate_images(labels, final_path)
    write_coco(labels, path, image_folder=images.relative_root, file_names=images.file_names)
    return embedded_remarks(labels)


def _read(context: ParseContext, file: LabelFile) -> None:
    read_coco(context, file.path, file.parse(read_label_json))


COCO = LabelFormat(
    title="COCO",
    suffixes=(".json",),
    recognise=lambda file: is_coco(file.parse(read_label_json)),
    read=_read,
    write=_write,
)
