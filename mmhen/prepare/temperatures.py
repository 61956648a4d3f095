"""Drawing the labelled images that hold temperatures, all through one mapping."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError
from mmhen.io.image import write_image
from mmhen.io.labels.grey_range import GREY_RANGE, grey_range_of
from mmhen.io.labels.unreadable import drop_unreadable
from mmhen.io.names import fold_case
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import GreyRange, render_still
from mmhen.io.thermal.stills import OTHER_VIEW, Still, read_still, thermal_kind
from mmhen.progress import with_progress
from mmhen.structures import LabelSet, Remark
from mmhen.structures.thermal import DEFAULT_GREY_RANGE

STRETCHED = "images of 16 bits or more with no known scale: each is stretched alone (see --counts)"
CLIPPED = "images that lie mostly outside --grey-range, and so are mostly black or white"
NOT_DRAWN = "images without temperatures, among others drawn from theirs: kept as they are"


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
    taken, plain, faults = {fold_case(image.name) for image in images}, [], {}
    for number, image in enumerate(with_progress(labels.images, "Looking for temperatures")):
        try:
            still = _still(image.path, options, remarks)
        except InputError as error:
            faults[image.name] = InputError(*error.problems)
            continue
        if still and not still.aligned:
            problems.append(f"{image.path}: {OTHER_VIEW} Or pass --keep-colours.")
            continue
        if still is None:
            plain.append(Remark(NOT_DRAWN, image.name))
            continue
        if ((still.grid.celsius < used[0]) | (still.grid.celsius > used[1])).mean() > 0.5:
            remarks.append(Remark(CLIPPED, image.name))
        name = PurePosixPath(image.name).with_suffix(".png").as_posix()
        if fold_case(name) != fold_case(image.name) and fold_case(name) in taken:
            name = f"{image.name}.png"
        taken.add(fold_case(name))
        write_image(path := folder / f"{number}.png", render_still(still, used)[..., 0])
        images[number] = replace(image, name=name, path=path)
    if problems:
        raise InputError(*problems, *map(str, faults.values()))
    labels = drop_unreadable(replace(labels, images=tuple(images)), faults)
    if len(plain) == len(labels.images):
        if grey_range and not earlier:
            raise InputError(
                "--grey-range: none of the images holds temperatures. Leave it out, or give --counts."
            )
        return replace(labels, remarks=tuple(remarks))
    remarks += [] if earlier else plain
    return replace(labels, remarks=tuple(remarks), info=labels.info | {GREY_RANGE: list(used)})


def _still(path: Path | None, options: ThermalOptions, remarks: list[Remark]) -> Still | None:
    if path is None or not (kind := thermal_kind(path)):
        return None
    try:
        return read_still(path, options)
    except InputError:
        # Not every deep image is thermal, and finding birds needs no degrees.
        if kind != "deep" or options.counts or options.unit:
            raise
        remarks.append(Remark(STRETCHED, str(path)))
        return None
