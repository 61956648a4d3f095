"""Drawing the labelled images that hold temperatures, all through one mapping."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError
from mmhen.io.image import write_image
from mmhen.io.labels.grey_range import GREY_RANGE, grey_range_of
from mmhen.io.labels.unreadable import leave_out
from mmhen.io.names import folded
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import GreyRange, picture_of
from mmhen.io.thermal.stills import OTHER_VIEW, Still, kind_of, read_still
from mmhen.progress import track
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
    taken, plain, faults = {folded(image.name) for image in images}, [], {}
    for number, image in enumerate(track(labels.images, "Looking for temperatures")):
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
        if folded(name) != folded(image.name) and folded(name) in taken:
            name = f"{image.name}.png"
        taken.add(folded(name))
        write_image(path := folder / f"{number}.png", picture_of(still, used)[..., 0])
        images[number] = replace(image, name=name, path=path)
    if problems:
        raise InputError(*problems, *map(str, faults.values()))
    labels = leave_out(replace(labels, images=tuple(images)), faults)
    if len(plain) == len(labels.images):
        if grey_range and not earlier:
            raise InputError(
                "--grey-range: none of the images holds temperatures. Leave it out, or give --counts."
            )
        return replace(labels, remarks=tuple(remarks))
    remarks += [] if earlier else plain
    return replace(labels, remarks=tuple(remarks), info=labels.info | {GREY_RANGE: list(used)})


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
