"""From what the readers found to one LabelSet: classes settled, and every image with a name of its own."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmhen.io.labels.classes import settle_classes
from mmhen.io.labels.reading import ImageAnnotations, ParseContext
from mmhen.io.names import fold_case, safe_name
from mmhen.structures import Instances, LabelledImage, LabelSet

COCO_IDS = "coco_ids"
"""The key in `LabelSet.info` of the ids that COCO results refer to. It is never written."""

SPLIT_FOLDER = re.compile(r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test))(?:\d{4})?", re.IGNORECASE)
_PLUMBING = {"images", "labels", "annotations", "jpegimages"}
_ROBOFLOW_COPY = re.compile(r"(.+)_(jpe?g|png|bmp|webp|tiff?)\.rf\.\w+\.\w+", re.IGNORECASE)


def written_info(labels: LabelSet) -> dict[str, object]:
    return {key: value for key, value in labels.info.items() if key != COCO_IDS}


def split_named(word: str) -> str | None:
    match = SPLIT_FOLDER.fullmatch(word)
    return next(filter(None, match.groups())).lower() if match else None


def below(root: Path, *folders: Path) -> tuple[str, ...]:
    """The way from `root` down to the first of `folders` that lies in it."""
    for folder in folders:
        for form in (os.path.abspath, os.path.realpath):
            if (path := Path(form(folder))).is_relative_to(form(root)):
                return path.relative_to(form(root)).parts
    return ()


def assemble(
    reading: ParseContext,
    root: Path,
    classes: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    keep_order: bool = False,
    skip_unreadable: bool = False,
) -> LabelSet:
    """Names are relative to `root`. Raises InputError with every problem that `reading` has met."""
    class_names, indexes = settle_classes(reading, classes, rename, keep_order)
    _refuse_twice_labelled(reading)
    names = _names(reading, root)
    reading.stop_on_problems(skip_unreadable)
    originals = _roboflow_originals(names)
    images = []
    for sheet, name in zip(reading.sheets, names, strict=True):
        birds = [bird for bird in sheet.birds if bird.label in indexes]
        instances = Instances.of(
            sheet.size,
            [indexes[bird.label] for bird in birds],
            [bird.mask for bird in birds],
            [bird.box or (bird.mask.box if bird.mask else ()) for bird in birds],
            ignored=[bird.ignored for bird in birds],
            model_labelled=[bird.model_labelled for bird in birds],
        )
        origin: dict[str, Any] = {"original": originals.get(name)} | sheet.origin
        images.append(
            LabelledImage(name, instances, sheet.path, sheet.source if sheet.embedded else None, **origin)
        )
    info = dict(reading.info)
    ids = {name: sheet.coco_id for sheet, name in zip(reading.sheets, names, strict=True) if sheet.coco_id}
    if ids:
        info[COCO_IDS] = {"images": ids, "categories": reading.coco_categories}
    remarks, unreadable = tuple(reading.remarks), tuple(reading.unreadable)
    return LabelSet(class_names, tuple(images), remarks, reading.augmented, info, unreadable)


def _refuse_twice_labelled(reading: ParseContext) -> None:
    """One image in two splits is let through: that is a leak, for the audit to show."""
    first: dict[tuple[Path, str | None], ImageAnnotations] = {}
    told = set()
    for sheet in reading.sheets:
        other = first.setdefault((sheet.path or sheet.folder / sheet.name, sheet.origin.get("split")), sheet)
        if other is not sheet and (sheet.source, other.source) not in told:
            told.add((sheet.source, other.source))
            where = "twice" if other.source == sheet.source else f"in {other.source} too"
            reading.problems.append(
                f'{sheet.source}: the image "{sheet.name}" is labelled {where}. Keep or pass only one.'
            )


def _names(reading: ParseContext, root: Path) -> list[str]:
    """Folders such as images/ and train/ say nothing about an image, and stay only to tell two apart."""
    names, fuller = [], []
    for sheet in reading.sheets:
        folders = below(root, sheet.folder, sheet.source.parent)
        telling = [part for part in folders if part.lower() not in _PLUMBING and not split_named(part)]
        names.append(safe_name("/".join([".", *telling, sheet.name])))
        apart = sheet.origin.get("split") or (sheet.path or sheet.source).parent.name or "_"
        fuller.append(safe_name(f"./{apart}/{names[-1]}"))
    uses = Counter(map(fold_case, names))
    names = [name if uses[fold_case(name)] == 1 else full for name, full in zip(names, fuller, strict=True)]
    taken, repeats = set(map(fold_case, names)), Counter[str]()
    for index, name in enumerate(names):
        key = fold_case(name)
        repeats[key] += 1
        if repeats[key] > 1:
            while fold_case(numbered := f"{repeats[key]}/{name}") in taken:
                repeats[key] += 1
            names[index] = numbered
            taken.add(fold_case(numbered))
    return names


def _roboflow_originals(names: list[str]) -> dict[str, str]:
    """Roboflow names each augmented copy of a.jpg a_jpg.rf.<hash>.jpg."""
    originals = {name: f"{m[1]}.{m[2]}" for name in names if (m := _ROBOFLOW_COPY.fullmatch(name))}
    copies = Counter(originals.values())
    return {name: original for name, original in originals.items() if copies[original] > 1}
