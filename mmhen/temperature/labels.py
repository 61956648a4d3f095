"""Which thermal file each labelled image stands for, in `mmhen temperature --labels`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError
from mmhen.io.footage import is_footage
from mmhen.io.labels import read_labels
from mmhen.io.names import fold_case, safe_name
from mmhen.io.thermal.matrix import MATRIX_SUFFIXES
from mmhen.structures import Instances, LabelledImage, LabelSet
from mmhen.temperature.inputs import find_files, is_picture
from mmhen.temperature.results import Temperatures


def labelled_birds(
    label_paths: list[Path],
    inputs: Sequence[Path],
    class_attribute: str | None,
    others: Sequence[Path | None],
    done: Temperatures,
) -> tuple[dict[str, Path], dict[str, Instances], tuple[str, ...]]:
    """The files that have labels, their birds, and the classes."""
    labels = read_labels(label_paths, class_attribute=class_attribute)
    if inputs:
        found = find_files(inputs, [*others, *label_paths])
        images = _match_labels(labels, found)
        files = {name: found[name] for name in images}
        if not files:
            raise InputError(
                f"{label_paths[0]}: labels none of the inputs. Give each the name of its labelled image."
            )
        frames = {path.with_suffix("") for path in files.values()}
        if unlabelled := [name for name, path in found.items() if path.with_suffix("") not in frames]:
            done.notes.append(
                f"Files without labels were left out: {len(unlabelled)}, such as {unlabelled[0]}."
            )
    else:
        images, files, names = {}, {}, {image.name for image in labels.images}
        for image in labels.images:
            if (path := _labelled_file(image, label_paths)) is None:
                done.problems.append(
                    f"{image.name}: the image is missing. Put it beside its labels, or give it as an input."
                )
                continue
            name = PurePosixPath(image.name).with_suffix(path.suffix).as_posix()
            name = image.name if name in names else name
            names.add(name)
            images[name], files[name] = image, path
        if not files:
            raise InputError(*done.problems)
    if films := [name for name in files if is_footage(files[name])]:
        done.notes.append(
            f"The labels of {films[0]} stand still in all its frames. Birds that move need a model."
        )
    return files, {name: image.instances for name, image in images.items()}, labels.classes


def _labelled_file(image: LabelledImage, label_paths: Sequence[Path]) -> Path | None:
    """The image itself or, if that is missing or only a picture, the matrix of its name beside it."""
    if image.path and not is_picture(image.path):
        return image.path
    homes = [path if path.is_dir() else path.parent for path in label_paths]
    places = [image.path] if image.path else [home / image.name for home in homes]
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
    matched, problems = {}, []
    for name, path in files.items():
        alike = by_stem[fold_case(PurePosixPath(safe_name(path.name)).stem)]
        if path.resolve() in by_path:
            matched[name] = by_path[path.resolve()]
            continue
        # An image that is an input in its own right lends its labels only to a file beside it.
        alike = [
            one
            for one in alike
            if not one.path
            or one.path.resolve() not in inputs
            or one.path.resolve().parent == path.resolve().parent
        ]
        if alike:
            depths = [_shared_folders(path, image) for image in alike]
            if depths.count(max(depths)) > 1:
                problems.append(
                    f"{path}: fits the labels of both {alike[0].name} and {alike[1].name}. Give one set."
                )
            matched[name] = alike[depths.index(max(depths))]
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
    problems += [
        "{} and {}: fit the same labels. Give one folder at a time.".format(*paths.values())
        for paths in places.values()
        if len(paths) > 1
    ]
    if problems:
        raise InputError(*problems)
    uses = Counter(map(id, matched.values()))
    doubles = {name for name, image in matched.items() if uses[id(image)] > 1 and is_picture(files[name])}
    kept = {id(image) for name, image in matched.items() if name not in doubles}
    return {name: image for name, image in matched.items() if name not in doubles or id(image) not in kept}


def _shared_folders(path: Path, image: LabelledImage) -> int:
    theirs = image.path.resolve().parent.parts if image.path else PurePosixPath(image.name).parent.parts
    pairs = zip(path.resolve().parent.parts[::-1], theirs[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
