"""Which thermal file each labelled image stands for, when the masks come from labels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from mmhen.errors import InputError, Problem
from mmhen.imaging.warp import warp_instances
from mmhen.io.labels import read_labels
from mmhen.io.names import fold_case, safe_name
from mmhen.io.thermal.matrix import MATRIX_SUFFIXES
from mmhen.structures import Instances, LabelledImage, LabelSet, Size
from mmhen.temperature.inputs import find_files, is_picture
from mmhen.temperature.regions import Point


@dataclass(frozen=True)
class LabelledFiles:
    files: dict[str, Path]
    birds: dict[str, Instances] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    points: dict[str, tuple[Point, ...]] = field(default_factory=dict)


def find_labelled_files(
    label_paths: list[Path],
    inputs: Sequence[Path],
    class_attribute: str | None,
    others: Sequence[Path | None],
) -> LabelledFiles:
    """Those of `inputs` that have labels or, without inputs, the labelled images themselves."""
    labels = read_labels(label_paths, class_attribute=class_attribute)
    result = LabelledFiles({}, classes=labels.classes)
    if inputs:
        _add_labelled_inputs(result, labels, find_files(inputs, [*others, *label_paths]))
        if not result.files:
            cause = (
                "has no labels for any of the inputs. Give each input the same name as its labelled image."
            )
            raise InputError(cause, code="mismatch", path=label_paths[0])
    else:
        _add_labelled_images(result, labels, label_paths)
        if not result.files:
            raise InputError(*result.problems)
    return result


def _add_labelled_inputs(result: LabelledFiles, labels: LabelSet, found: Mapping[str, Path]) -> None:
    for name, image in _match_labels(labels, found).items():
        result.files[name] = found[name]
        result.birds[name] = image.instances
        result.points[name] = image.points
    frames = {path.with_suffix("") for path in result.files.values()}
    if unlabelled := [name for name, path in found.items() if path.with_suffix("") not in frames]:
        result.notes.append(
            f"Files without labels were left out: {len(unlabelled)}, such as {unlabelled[0]}."
        )


def _add_labelled_images(result: LabelledFiles, labels: LabelSet, label_paths: Sequence[Path]) -> None:
    names = {image.name for image in labels.images}
    for image in labels.images:
        if (path := _labelled_file(image, label_paths)) is None:
            cause = "the image is missing. Put it beside its labels, or give it as an input."
            result.problems.append(Problem(cause, code="not_found", path=image.name))
            continue
        name = PurePosixPath(image.name).with_suffix(path.suffix).as_posix()
        name = image.name if name in names else name
        names.add(name)
        result.files[name] = path
        result.birds[name] = image.instances
        result.points[name] = image.points


def fit_to_frame(birds: Instances, size: Size, path: Path) -> Instances:
    """Scale labels that were drawn on a scaled copy of the picture."""
    if birds.size == size:
        return birds
    scale_x = size.width / birds.size.width
    scale_y = size.height / birds.size.height
    if abs(scale_x / scale_y - 1) > 0.02:
        cause = (
            f"is {size.width}×{size.height}, but its labels were drawn on a picture of "
            f"{birds.size.width}×{birds.size.height}. Draw them on the whole picture."
        )
        raise InputError(cause, code="mismatch", path=path)
    return warp_instances(birds, np.array([[scale_x, 0, 0], [0, scale_y, 0]]), size)[0]


def points_on_frame(points: Sequence[Point], drawn_at: Size, size: Size) -> list[Point]:
    return [
        (name, x * size.width / drawn_at.width, y * size.height / drawn_at.height) for name, x, y in points
    ]


def _labelled_file(image: LabelledImage, label_paths: Sequence[Path]) -> Path | None:
    """The image itself or, if that is missing or only a picture, the matrix of its name beside it."""
    if image.path and not is_picture(image.path):
        return image.path
    folders = [path if path.is_dir() else path.parent for path in label_paths]
    places = [image.path] if image.path else [folder / image.name for folder in folders]
    beside = (place.with_suffix(suffix) for place in places for suffix in sorted(MATRIX_SUFFIXES))
    return next(filter(Path.is_file, beside), image.path)


def _match_labels(labels: LabelSet, files: Mapping[str, Path]) -> dict[str, LabelledImage]:
    """By the file itself or, for labels drawn on a picture of a matrix, by its name without the suffix.

    Such a picture is not matched itself, as its birds would count twice.
    """
    by_path = {image.path.resolve(): image for image in labels.images if image.path}
    by_stem = defaultdict(list)
    inputs = {path.resolve() for path in files.values()}
    for image in labels.images:
        by_stem[fold_case(PurePosixPath(image.name).stem)].append(image)
    matched = {}
    problems = []
    for name, path in files.items():
        candidates = by_stem[fold_case(PurePosixPath(safe_name(path.name)).stem)]
        if path.resolve() in by_path:
            matched[name] = by_path[path.resolve()]
            continue
        # An image that is an input in its own right lends its labels only to a file beside it.
        candidates = [
            one
            for one in candidates
            if not one.path
            or one.path.resolve() not in inputs
            or one.path.resolve().parent == path.resolve().parent
        ]
        if candidates:
            depths = [_shared_folders(path, image) for image in candidates]
            if depths.count(max(depths)) > 1:
                cause = (
                    f"matches the labels of both {candidates[0].name} and {candidates[1].name}. Give only "
                    "one set of labels."
                )
                problems.append(Problem(cause, code="ambiguous", path=path))
            matched[name] = candidates[depths.index(max(depths))]
    # The same name in two folders is two frames: only the nearer one gets the labels.
    nearest: dict[int, int] = defaultdict(int)
    for name, image in matched.items():
        nearest[id(image)] = max(nearest[id(image)], _shared_folders(files[name], image))
    matched = {
        name: one for name, one in matched.items() if _shared_folders(files[name], one) == nearest[id(one)]
    }
    places: dict[int, dict[Path, Path]] = defaultdict(dict)
    for name, image in matched.items():
        places[id(image)][files[name].parent] = files[name]
    for paths in places.values():
        if len(paths) > 1:
            first, second, *_ = paths.values()
            cause = f"matches the same labels as {second}. Give one folder at a time."
            problems.append(Problem(cause, code="ambiguous", path=first))
    if problems:
        raise InputError(*problems)
    uses = Counter(map(id, matched.values()))
    duplicates = {name for name, image in matched.items() if uses[id(image)] > 1 and is_picture(files[name])}
    kept = {id(image) for name, image in matched.items() if name not in duplicates}
    return {name: image for name, image in matched.items() if name not in duplicates or id(image) not in kept}


def _shared_folders(path: Path, image: LabelledImage) -> int:
    theirs = image.path.resolve().parent.parts if image.path else PurePosixPath(image.name).parent.parts
    pairs = zip(path.resolve().parent.parts[::-1], theirs[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
