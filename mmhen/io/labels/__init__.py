"""Labels in any format, read into a LabelSet and written from one."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

from mmhen.errors import BadValueError, InputError
from mmhen.io.files import visible_files
from mmhen.io.image import is_image
from mmhen.io.labels import coco, dataset, labelme, via, yolo
from mmhen.io.labels.assemble import assemble, below, split_named
from mmhen.io.labels.embedded import has_pixels, load_pixels
from mmhen.io.labels.reading import UNLABELLED, ParseContext, read_label_json
from mmhen.io.labels.shapes import bounds, is_rectangle
from mmhen.io.labels.via_writer import write_via
from mmhen.io.labels.yolo_writer import write_yolo
from mmhen.io.simulated import is_simulated
from mmhen.io.yaml_text import is_yaml, load_yaml
from mmhen.progress import notice, with_progress
from mmhen.structures import LabelSet, Remark, Size

__all__ = ["FORMATS", "Format", "has_pixels", "load_pixels", "read_labels", "write_labels"]

Format = Literal["coco", "labelme", "via", "via-export", "yolo"]
FORMATS = get_args(Format)

ALL_RECTANGLES = (
    "every bird is drawn as a rectangle, and taken as that area: "
    "if they are boxes, mmhen prepare --masks-from-boxes outlines them"
)
ONLY_EMBEDDED = "images that lie only inside a Labelme file: convert to labelme first to get them as files"
_NOT_LABELS = (
    "is not a Labelme, VIA (1.x or 2.x), COCO or YOLO label file. Export the labels as one of these."
)


def read_labels(
    paths: Path | Iterable[Path],
    *,
    classes: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    class_attribute: str | None = None,
    rectangles_are_boxes: bool = False,
    size_of: Callable[[str], Size | None] | None = None,
    skip_unreadable: bool = False,
) -> LabelSet:
    """Read label files, and folders of them, in any mix of Labelme, VIA, COCO and YOLO.

    `rename` maps labels to new names ("" drops one), and `classes` then fixes the classes and their order.
    `class_attribute` is the VIA attribute with the class. With `rectangles_are_boxes`, a bird drawn as an
    upright rectangle has a box and no mask. `size_of` gives the size of a missing image from its name.

    `split` is set where the labels came with one. `remarks` lists what was left out or taken differently.
    Raises InputError with every problem in every file. With `skip_unreadable`, a few images, or label files
    of one image each, that cannot be read at all are left out and listed in `unreadable`.
    """
    paths = [Path(paths)] if isinstance(paths, str | Path) else list(dict.fromkeys(map(Path, paths)))
    if not paths:
        raise InputError("No labels were given. Name a label file, or a folder of them.")
    reading = ParseContext() if size_of is None else ParseContext(size_of)
    for path in paths:
        with reading.checking(path):
            _read_input(reading, path, classes, class_attribute)
    root = _common_folder(path if path.is_dir() else path.parent for path in paths)
    _infer_splits(reading, root)
    if not reading.has_labelme:
        # A broken JSON file may hold a whole split, and not one image.
        reading.unreadable = {p: file for p, file in reading.unreadable.items() if file.suffix != ".json"}
    labelled = {sheet.path for sheet in reading.sheets}
    unread = {file.stem for file in reading.unreadable.values()}
    for folder in filter(None, map(_image_home, paths)):
        for image in filter(is_image, visible_files(folder)):
            if reading.find_file([image]) not in labelled and image.stem not in unread:
                reading.remark(UNLABELLED, image)
    _settle_rectangles(reading, rectangles_are_boxes)
    if any(map(is_simulated, {*paths, *(sheet.source.parent for sheet in reading.sheets)})):
        reading.info["simulated"] = True
    labels = assemble(reading, root, classes, rename, all(map(dataset.is_dataset, paths)), skip_unreadable)
    for problem in labels.unreadable:
        notice(problem)
    return labels


def _image_home(path: Path) -> Path | None:
    """The folder in which every image should have a label."""
    if path.is_dir():
        return path / "images" if dataset.is_dataset(path) else path
    return path.parent / "images" if is_yaml(path) else None


def _read_input(
    reading: ParseContext, path: Path, classes: Sequence[str] | None, attribute: str | None
) -> None:
    found = len(reading.sheets) + len(reading.problems)
    if not path.exists():
        raise BadValueError("does not exist. Check the path.")
    if dataset.is_dataset(path) and (path / "images").is_dir():
        dataset.read_splits(reading, path)
    elif path.is_dir():
        files = visible_files(path)
        for file in with_progress([file for file in files if not is_image(file)], "Reading labels"):
            with reading.checking(file):
                _read_file(reading, file, attribute)
        if found == len(reading.sheets) + len(reading.problems):
            yolo.read_loose(reading, files, classes)
    elif path.suffix.lower() == ".txt":
        yolo.read_loose(reading, [path, *filter(Path.is_file, map(path.with_name, yolo.NAME_LISTS))], classes)
    elif not _read_file(reading, path, attribute):
        raise BadValueError(_NOT_LABELS)
    if found == len(reading.sheets) + len(reading.problems):
        raise BadValueError("holds no labelled images in Labelme, VIA, COCO or YOLO form. Check the path.")


def _read_file(reading: ParseContext, path: Path, attribute: str | None) -> bool:
    """False if it is some other kind of file."""
    suffix = path.suffix.lower()
    if path.exists() and not path.is_file():
        return False
    if is_yaml(path) and yolo.is_data_yaml(content := load_yaml(path)):
        yolo.read_yolo(reading, path, content)
    elif suffix in (".csv", ".tsv") and via.is_via_csv(path):
        via.read_via(reading, path, via.load_via_csv(reading, path), attribute)
    elif suffix == ".json":
        return _read_json(reading, path, attribute)
    else:
        return False
    return True


def _read_json(reading: ParseContext, path: Path, attribute: str | None) -> bool:
    with reading.opening(path.with_suffix(".json")):
        content = read_label_json(path)
    if labelme.is_labelme(content):
        labelme.read_labelme(reading, path, content)
    elif coco.is_coco(content):
        coco.read_coco(reading, path, content)
    elif via.is_via(content):
        via.read_via(reading, path, content, attribute)
    else:
        return False
    return True


def _common_folder(folders: Iterable[Path]) -> Path:
    absolute = [Path(os.path.normpath(folder.absolute())) for folder in folders]
    try:
        return Path(os.path.commonpath(absolute))
    except ValueError:
        # They lie on different drives.
        return Path(absolute[0].anchor)


def _infer_splits(reading: ParseContext, root: Path) -> None:
    """From folders such as valid/ and files such as instances_val2017.json. One split alone is no split."""
    guesses = []
    for sheet in reading.sheets:
        # A data.yaml has the last word on its own images.
        if sheet.source.suffix.lower() != ".txt" or "split" not in sheet.origin:
            words = list(below(root, sheet.source.parent))
            if sheet.source.stem != Path(sheet.name).stem:
                words.append(sheet.source.stem.replace("-", "_").rpartition("_")[2])
            guesses.append((sheet, next(filter(None, map(split_named, reversed(words))), None)))
    if len({split for _, split in guesses if split}) > 1:
        for sheet, split in guesses:
            sheet.origin |= {"split": split} if split else {}


def _settle_rectangles(reading: ParseContext, are_boxes: bool) -> None:
    drawn = [(bird, bird.mask) for sheet in reading.sheets for bird in sheet.birds if bird.mask]
    rectangles = [(bird, mask) for bird, mask in drawn if is_rectangle(mask)]
    if are_boxes:
        for bird, mask in rectangles:
            bird.mask, bird.box = None, bounds(mask.polygons[0].clip(mask.box[:2], mask.box[2:]))
    elif drawn and len(rectangles) == len(drawn):
        reading.remark(ALL_RECTANGLES, reading.sheets[0].source)


def write_labels(labels: LabelSet, to: Format, path: Path, *, final_path: Path | None = None) -> list[Remark]:
    """Write `labels` so that the format's own tool opens them. Returns what could not be written as it was.

    No label file is ever replaced, and each file is written atomically.

    - "labelme": `path` is a folder, which may exist and may be the images' own. Each image is copied to
      `path/<name>` unless it is there, with its JSON file beside it. An image that already has one is passed
      over, with a remark.
    - "via" (a project), "via-export" and "coco": `path` is a file that must not exist; VIA's is CSV if its
      name ends so. The file points to the images where they lie, so give `final_path` if
      it will be moved. Save a video's frames as images first.
    - "yolo": `path` is a new or empty folder, into which the images are copied.

    Images without birds are written too, and read back as negatives. Birds whose `model_labelled` is set
    are marked so (a Labelme flag, a VIA checkbox), which `read_labels` restores, also after the tool has
    saved them; their outlines have as few vertices as keep an IoU of 0.98. Scores are not written:
    apply the threshold first.
    """
    if to not in FORMATS:
        raise InputError(f'"{to}" is not a label format. Choose from {", ".join(FORMATS)}.')
    is_folder = to in ("labelme", "yolo")
    if path.exists() and (not is_folder or path.is_file() or (to == "yolo" and any(path.iterdir()))):
        raise InputError(f"{path}: already exists, and labels are never overwritten. Choose another place.")
    if to == "labelme":
        return labelme.write_labelme(labels, path)
    if to == "yolo":
        return write_yolo(labels, path)
    return write_label_file(labels, to, path, final_path)


def write_label_file(
    labels: LabelSet, to: Format, path: Path, final_path: Path | None = None
) -> list[Remark]:
    """The formats of one file, which this does replace."""
    home = (final_path or path).resolve().parent
    root, file_names = _image_root(labels, home)
    try:
        folder = Path(os.path.relpath(root, home)).as_posix()
    except ValueError:
        folder = root.as_posix()
    if to == "coco":
        coco.write_coco(labels, path, image_folder=folder, file_names=file_names)
    else:
        write_via(labels, path, root, folder, file_names, project=to == "via")
    return [Remark(ONLY_EMBEDDED, str(image.embedded_in)) for image in labels.images if image.embedded_in]


def _image_root(labels: LabelSet, default: Path) -> tuple[Path, dict[str, str]]:
    """One folder that holds every image, and their paths in it: if possible, their names."""
    paths = {
        image.name: image.path.parent.resolve() / image.path.name for image in labels.images if image.path
    }
    if not paths:
        return default, {}
    roots = {path.as_posix().removesuffix(f"/{name}") for name, path in paths.items()}
    if len(roots) == 1 and (root := Path(roots.pop() + "/")).is_dir():
        return root, {}
    root = _common_folder(path.parent for path in paths.values())
    return root, {
        name: (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
        for name, path in paths.items()
    }
