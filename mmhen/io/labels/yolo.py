"""Ultralytics' YOLO layout: data.yaml, and one text file for each image, with one row for each bird."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmhen.errors import BadValueError, InputError
from mmhen.io.checking import Place
from mmhen.io.files import visible_files
from mmhen.io.image import IMAGE_SUFFIXES, is_image
from mmhen.io.labels import shapes
from mmhen.io.labels.classes import MAX_CLASSES
from mmhen.io.labels.label_format import LabelFile, LabelFormat
from mmhen.io.labels.reading import (
    FORMAT_VERSION,
    Annotation,
    ImageAnnotations,
    ParseContext,
    check_label_version,
    read_info,
    read_label_json,
    read_origin,
)
from mmhen.io.labels.sizes import drawn_size
from mmhen.io.labels.yolo_writer import DATA_YAML, NOTES, write_yolo
from mmhen.io.names import MAX_DEPTH, fold_case, safe_name
from mmhen.io.text import clean_text, read_text
from mmhen.io.yaml_text import MAX_YAML_BYTES, NOTHING, is_yaml, load_yaml
from mmhen.progress import with_progress
from mmhen.structures import SPLITS, Size

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "darknet.labels")
REPEATED_ROW = "YOLO rows that repeat an earlier one: left out, as Ultralytics does"

_ROW = re.compile(rb"\s*\d+(\.0*)?([ \t]+[-+.,\de]+){4,}\s*", re.IGNORECASE)
_MARGIN = 0.5
"""How far past the image a coordinate may lie before it is taken for one in pixels."""


def is_data_yaml(file: LabelFile) -> bool:
    content = file.parse(load_yaml)
    return bool(content.keys() & SPLITS and content.keys() & {"names", "nc"})


def class_names(path: Path) -> dict[int, str]:
    """The class names by number, from a data.yaml or from a list with a name a line."""
    if is_yaml(path):
        return _names_in(load_yaml(path))
    return _names_in(
        {"names": [line for line in read_text(path, MAX_YAML_BYTES).splitlines() if line.strip()]}
    )


def _names_in(content: dict[str, Any]) -> dict[int, str]:
    names = content.get("names")
    if names in NOTHING and content.get("nc") not in NOTHING:
        # As Ultralytics names them. Past the limit, one more is enough to be refused.
        names = [f"class_{number}" for number in range(min(int(float(content["nc"])), MAX_CLASSES + 1))]
    if not names or not isinstance(names, list | dict):
        raise BadValueError("lists no class names. Add them, as in: names: [chicken]")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return dict(sorted((int(number), clean_text(name).strip()) for number, name in pairs))


def rows_of(path: Path) -> Iterator[tuple[Place, list[str]]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := line.split():
            yield Place(path, f"line {number}"), fields


def parse_row(fields: list[str]) -> tuple[int, np.ndarray]:
    """The class number, and the shares of the image's width and height that follow it."""
    if not re.fullmatch(r"\d{1,9}(\.0*)?", fields[0]):
        raise BadValueError(f'starts with "{fields[0][:20]}", not with a class number. Correct the row.')
    values = shapes.numbers([field.replace(",", ".") for field in fields[1:]])
    if (np.abs(values - 0.5) > 0.5 + _MARGIN).any():
        raise BadValueError("has numbers outside 0 to 1. Give coordinates as fractions of the image's size.")
    return int(float(fields[0])), values


def to_pixels(values: np.ndarray, size: Size) -> np.ndarray:
    return (shapes.points(values) * size[::-1]).round(shapes.DECIMALS)


def to_box(values: np.ndarray, size: Size) -> shapes.Box:
    centre, extent = to_pixels(values, size)
    return shapes.bounds(np.array([centre - extent / 2, centre + extent / 2]))


def _image_to_label(path: Path) -> Path:
    """Ultralytics' rule: the last folder called images becomes labels."""
    parts = list(path.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _label_to_image(context: ParseContext, path: Path) -> Path | None:
    parts = list(path.absolute().parent.parts)
    if "labels" in parts:
        parts[len(parts) - 1 - parts[::-1].index("labels")] = "images"
    folders = (Path(*parts), path.parent)
    return context.find_file(at / f"{path.stem}{end}" for at in folders for end in sorted(IMAGE_SUFFIXES))


def read_yolo(context: ParseContext, file: LabelFile) -> None:
    """Read the data set that a data.yaml describes."""
    content = file.parse(load_yaml)
    names = _names_in(content)
    here = file.path.absolute().parent
    context.image_folders[file.path] = file.path.parent / "images"
    if "kpt_shape" in content:
        raise BadValueError(
            "describes key points, not outlines. Export the data set for segmentation.", "unsupported"
        )
    context.declared.extend(names.values())
    credit = content.get("roboflow")
    if isinstance(credit, dict):
        context.info |= {
            key: clean_text(credit[key]) for key in ("workspace", "license", "url") if key in credit
        }
    notes = read_label_json(here / NOTES) if (here / NOTES).is_file() else {}
    check_label_version(notes.get("version", FORMAT_VERSION))
    context.augmented |= bool(notes.get("augmented"))
    context.info |= read_info(notes.get("info"))
    root = "" if content.get("path") in NOTHING else clean_text(content["path"])
    for split in SPLITS:
        stated = content.get(split) or (content.get("validation") if split == "val" else None)
        listed = stated if isinstance(stated, list) else [stated]
        entries = dict.fromkeys(clean_text(entry) for entry in listed if entry not in NOTHING)
        for source in dict.fromkeys(_locate(here, root, entry, split) for entry in entries):
            for label_file, image in with_progress(_label_image_pairs(context, source), f"Reading {split}"):
                with context.checking(label_file):
                    note = notes.get("images", {}).get(label_file.stem, {})
                    annotations = _read_label_file(context, label_file, image, names, note)
                    annotations.origin["split"] = split
                    if "name" in note:
                        annotations.folder = here
                        annotations.name = safe_name(note["name"])


def _locate(here: Path, root: str, entry: str, split: str) -> Path:
    """`path:` often names another machine's folder, and Roboflow starts each entry with a needless `../`."""
    parts = Path(entry.replace("\\", "/")).parts
    stated = here / root.replace("\\", "/") / Path(*parts)
    endings = [ending for ending in _path_endings(parts) if ".." not in ending]
    # A bare "images" would be every split's folder.
    inside = [here.joinpath(*ending) for ending in endings if ending != ("images",) or ending == parts]
    for candidate in [stated, *inside] if root else [*inside[:1], stated, *inside[1:]]:
        if candidate.exists() or _image_to_label(candidate).exists():
            return candidate.resolve()
    if split == "test":
        # Roboflow lists a test folder even where it exported none.
        return here / "test" / "images"
    raise BadValueError(f'its {split} images, "{entry}", are not there. Correct the path.', "not_found")


def _path_endings(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[start:] for start in range(len(parts))] if len(parts) <= MAX_DEPTH else [parts]


def _label_image_pairs(context: ParseContext, source: Path) -> list[tuple[Path, Path | None]]:
    """Each label file with its image, for a folder of images or a list of them."""
    if source.is_file():
        listed = [line.strip().replace("\\", "/") for line in read_text(source).splitlines() if line.strip()]
        images = []
        for line in listed:
            endings = (source.parent.joinpath(*ending) for ending in _path_endings(Path(line).parts))
            if (image := context.find_file(endings)) is None:
                with context.checking(source), context.opening(Path(line)):
                    cause = f'the image "{line}" is missing. Correct or remove its line.'
                    raise InputError(cause, code="not_found", path=source)
            else:
                images.append(image)
        texts = {}
    else:
        images = list(filter(is_image, visible_files(source)))
        texts = {
            fold_case(str(path)): path for path in visible_files(_image_to_label(source)) if _is_text(path)
        }
    pairs: list[tuple[Path, Path | None]] = []
    for image in images:
        wanted = _image_to_label(image).with_suffix(".txt")
        if label_file := context.find_file([wanted, image.with_suffix(".txt")]):
            pairs.append((label_file, image))
            texts.pop(fold_case(str(wanted)), None)
    return pairs + [(label_file, None) for label_file in texts.values() if has_rows(label_file)]


def _is_text(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name not in NAME_LISTS and path.is_file()


def has_rows(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(200).removeprefix(b"\xef\xbb\xbf").lstrip()
    return _ROW.match(start) is not None


def read_text_files(context: ParseContext, files: Sequence[Path]) -> None:
    """Read text files that have no data.yaml. A classes.txt, or else the user, names their numbers."""
    classes = context.classes
    pairs = [(path, _label_to_image(context, path)) for path in files if _is_text(path)]
    pairs = [(path, image) for path, image in pairs if image or has_rows(path)]
    lists = [path for path in files if path.name in NAME_LISTS]
    if len(files) == 1:
        lists = list(filter(Path.is_file, map(files[0].with_name, NAME_LISTS)))
    nearest = {path.parent: path for path in lists}
    known: dict[Path | None, dict[int, str]] = {}
    start = len(context.images)
    for label_file, image in with_progress(pairs, "Reading YOLO files"):
        with context.checking(label_file):
            listed = next((nearest[at] for at in label_file.parents if at in nearest), None)
            if listed not in known:
                known[listed] = class_names(listed) if listed else dict(enumerate(classes or ()))
                context.declared.extend(known[listed].values())
            _read_label_file(context, label_file, image, known[listed], {})
    birds = [bird for annotations in context.images[start:] for bird in annotations.birds]
    if not lists and not classes and {bird.label for bird in birds} == {"0"}:
        for bird in birds:
            bird.label = None


def _read_label_file(
    context: ParseContext, path: Path, image: Path | None, names: dict[int, str], note: Any
) -> ImageAnnotations:
    name = safe_name(image.name if image else path.stem)
    stated = shapes.checked_size(note.get("height"), note.get("width"))
    size, _ = drawn_size(context, name, image, None if image else stated, Place(path))
    annotations = ImageAnnotations(path, (image or path).parent, name, size, image, origin=read_origin(note))
    with context.opening(path):
        rows = list(rows_of(path))
    first_rows: dict[tuple[int, bytes], int] = {}
    for row, (place, fields) in enumerate(rows):
        with context.checking(*place):
            number, values = parse_row(fields)
            if first_rows.setdefault((number, values.tobytes()), row) != row:
                context.remark(REPEATED_ROW, place)
                continue
            if names and number not in names:
                raise BadValueError(
                    f"has class {number}, but the classes are {min(names)} to {max(names)}. "
                    "Correct the row, or add the class to the names.",
                    "unknown_name",
                )
            if len(values) % 2 or len(values) < 4:
                raise BadValueError(
                    f"has {len(values)} numbers after the class, but a box has 4 and a polygon has pairs of "
                    "numbers. If the last number is a confidence, pass these files to mmhen score."
                )
            bird = Annotation(names.get(number, str(number)), place, None)
            if len(values) == 4:
                bird.box = to_box(values, size)
            else:
                bird.mask = shapes.fill([to_pixels(values, size)], size)
            bird.model_labelled = row in note.get("model_labelled", ())
            context.add(annotations, bird)
    context.images.append(annotations)
    return annotations


YOLO = LabelFormat(
    title="YOLO",
    suffixes=(".yaml", ".yml"),
    recognise=is_data_yaml,
    read=read_yolo,
    read_unrecognised=read_text_files,
    write=lambda labels, folder, _: write_yolo(labels, folder),
    is_folder=True,
    main_file=DATA_YAML,
)
