"""What a model sees of a file that holds temperatures, in training and afterwards alike."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

from mmhen.errors import InputError
from mmhen.io.image import read_image, write_image
from mmhen.io.names import folded
from mmhen.io.thermal.flir import read_sequence
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.stills import OTHER_VIEW, Still, kind_of, read_still
from mmhen.progress import notice, track
from mmhen.structures import Frame, LabelSet, Remark, Size
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture

GreyRange = tuple[float, float]
_KEY = "grey_range"
STRETCHED = "images of 16 bits or more with no known scale: each is stretched on its own (see --counts)"
NOT_DRAWN = "images without temperatures, among others drawn from theirs: kept as they are"


def picture_of(still: Still, grey_range: GreyRange | None) -> np.ndarray:
    """With a `grey_range`, the temperatures are drawn at the size of the file's own picture, if it has one."""
    if grey_range is None and still.picture is not None:
        return still.picture
    size = Size(*still.picture.shape[:2]) if still.picture is not None and still.aligned else None
    return grey_picture(still.grid.celsius, grey_range or DEFAULT_GREY_RANGE, size)


def read_picture(path: Path, options: ThermalOptions, grey_range: GreyRange | None) -> np.ndarray:
    """A still for a model with that `grey_range`. One without saw images as `read_image` gives them."""
    if (grey_range or kind_of(path) == "matrix") and (still := read_still(path, options)):
        return picture_of(still, grey_range)
    return checked(read_image(path), grey_range)


def checked(pixels: np.ndarray, grey_range: GreyRange | None) -> np.ndarray:
    if grey_range and np.ptp(pixels[::16, ::16], axis=2).mean() > 8:
        _warn_of_colours()
    return pixels


@cache
def _warn_of_colours() -> None:
    notice(
        "Warning: the model learnt from temperatures drawn in grey, but this footage has colours. "
        "It may miss birds there. Train on such footage, or with mmhen prepare --keep-colours."
    )


def read_sequence_pictures(
    path: Path, options: ThermalOptions, grey_range: GreyRange | None
) -> Iterator[Frame]:
    for index, time_s, records in read_sequence(path):
        yield Frame(path.name, picture_of(Still(records.grid(options)), grey_range), index, time_s)


def grey_range_of(labels: LabelSet) -> GreyRange | None:
    """The mapping that a data set's images were drawn with."""
    match labels.info.get(_KEY):
        case [int() | float() as low, int() | float() as high] if low < high:
            return float(low), float(high)
    return None


def refuse_other_mapping(labels: LabelSet, grey_range: GreyRange | None, data: Path) -> None:
    if (drawn := grey_range_of(labels)) and grey_range and drawn != tuple(grey_range):
        raise InputError(
            f"{data}: its images were drawn from {drawn[0]:g} to {drawn[1]:g} °C, and the model's from "
            f"{grey_range[0]:g} to {grey_range[1]:g}. "
            f"Prepare it with --grey-range {grey_range[0]:g},{grey_range[1]:g}."
        )


def drawn_from_temperatures(
    labels: LabelSet, options: ThermalOptions, grey_range: GreyRange | None, folder: Path
) -> LabelSet:
    """The labels, with each image that holds temperatures replaced by a PNG of them in `folder`."""
    earlier = grey_range_of(labels)
    if earlier and grey_range and earlier != grey_range:
        raise InputError(
            "--grey-range: these images are already drawn with another. Prepare the original files."
        )
    used = grey_range or earlier or DEFAULT_GREY_RANGE
    images, remarks, problems = list(labels.images), list(labels.remarks), list[str]()
    taken, plain = {folded(image.name) for image in images}, []
    for number, image in enumerate(track(labels.images, "Looking for temperatures")):
        try:
            still = _still(image.path, options, remarks)
            if still and not still.aligned:
                raise InputError(f"{image.path}: {OTHER_VIEW} Or pass --keep-colours.")
        except InputError as error:
            problems += error.problems
            continue
        if still is None:
            plain.append(Remark(NOT_DRAWN, image.name))
            continue
        name = PurePosixPath(image.name).with_suffix(".png").as_posix()
        if folded(name) != folded(image.name) and folded(name) in taken:
            name = f"{image.name}.png"
        taken.add(folded(name))
        write_image(path := folder / f"{number}.png", picture_of(still, used)[..., 0])
        images[number] = replace(image, name=name, path=path)
    if problems:
        raise InputError(*problems)
    if len(plain) == len(images):
        if grey_range and not earlier:
            raise InputError(
                "--grey-range: none of the images holds temperatures. Leave it out, or give --counts."
            )
        return replace(labels, remarks=tuple(remarks))
    remarks += [] if earlier else plain
    return replace(
        labels, images=tuple(images), remarks=tuple(remarks), info=labels.info | {_KEY: list(used)}
    )


def _still(path: Path | None, options: ThermalOptions, remarks: list[Remark]) -> Still | None:
    if path is None or not (kind := kind_of(path)):
        return None
    try:
        return read_still(path, options)
    except InputError:
        # Not every deep image is thermal, and finding birds needs no degrees.
        if kind != "deep" or options.counts or options.unit:
            raise
        remarks.append(Remark(STRETCHED, str(path)))
        return None
