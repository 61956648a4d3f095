"""Drawing the labelled images that hold temperatures, all with one grey range."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.image import write_image
from mmhen.io.labels.grey_range import GREY_RANGE, grey_range_of
from mmhen.io.labels.unreadable import drop_unreadable
from mmhen.io.names import fold_case
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.pictures import GreyRange, render_still
from mmhen.io.thermal.stills import OTHER_VIEW, read_still, thermal_kind
from mmhen.prepare.saved_work import SavedSteps, decode_error, encode_error
from mmhen.progress import with_progress
from mmhen.structures import LabelSet, Remark
from mmhen.structures.thermal import DEFAULT_GREY_RANGE

_NOT_DRAWN = "images without temperatures, among images that have them: kept as they are"


class _Outcome(msgspec.Struct):
    """What became of one image."""

    kind: Literal["plain", "no_scale", "drawn", "clipped", "other_view", "unreadable"]
    error: str = ""


def draw_temperatures(
    labels: LabelSet, options: ThermalOptions, grey_range: GreyRange | None, folder: Path, steps: SavedSteps
) -> LabelSet:
    """The labels, with each image that holds temperatures replaced by a PNG of them in `folder`."""
    earlier = grey_range_of(labels)
    if earlier and grey_range and earlier != grey_range:
        cause = "these images were already drawn with a different range. Prepare the original files instead."
        raise InputError(cause, code="conflict", option="grey_range")
    used = grey_range or earlier or DEFAULT_GREY_RANGE

    def draw_rest(saved: Sequence[_Outcome]) -> Iterator[_Outcome]:
        for number in with_progress(range(len(saved), len(labels.images)), "Looking for temperatures"):
            yield _draw(labels.images[number].path, options, used, _drawn_path(folder, number))

    outcomes = steps.run(len(labels.images), _Outcome, draw_rest)
    pairs = list(zip(labels.images, outcomes, strict=True))
    plain = [image for image, outcome in pairs if outcome.kind in ("plain", "no_scale")]
    labels = _with_outcomes(labels, outcomes, folder)
    if len(plain) == len(labels.images):
        if grey_range and not earlier:
            cause = (
                "none of the images contains temperatures. Leave this option out, or give "
                f"{option_name('counts')}."
            )
            raise InputError(cause, code="no_temperatures", option="grey_range")
        return labels
    remarks = [] if earlier else [Remark(_NOT_DRAWN, image.name) for image in plain]
    return replace(labels, remarks=(*labels.remarks, *remarks), info=labels.info | {GREY_RANGE: list(used)})


def _drawn_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.png"


def _draw(source: Path | None, options: ThermalOptions, grey_range: GreyRange, path: Path) -> _Outcome:
    kind = None
    try:
        kind = thermal_kind(source) if source else None
        still = read_still(source, options) if source and kind else None
    except InputError as error:
        # Not every deep image is thermal, and finding birds needs no degrees.
        if kind == "deep" and not (options.counts or options.unit):
            return _Outcome("no_scale")
        return _Outcome("unreadable", encode_error(error))
    if still is None:
        return _Outcome("plain")
    if not still.aligned:
        return _Outcome("other_view")
    write_image(path, render_still(still, grey_range)[..., 0])
    outside = (still.grid.celsius < grey_range[0]) | (still.grid.celsius > grey_range[1])
    return _Outcome("clipped" if outside.mean() > 0.5 else "drawn")


def _with_outcomes(labels: LabelSet, outcomes: Sequence[_Outcome], folder: Path) -> LabelSet:
    """The labels with the drawn images, with remarks, and without the unreadable images."""
    no_scale = (
        "images of 16 bits or more with no known scale: the contrast of each is stretched separately (see "
        f"{option_name('counts')})"
    )
    clipped = (
        f"images whose temperatures are mostly outside {option_name('grey_range')}, and so are mostly black "
        "or white"
    )
    other_view = f"{OTHER_VIEW} Or pass {option_name('keep_colours', True)}."
    images = list(labels.images)
    remarks = list(labels.remarks)
    taken = {fold_case(image.name) for image in images}
    problems = []
    faults = {}
    for number, (image, outcome) in enumerate(zip(labels.images, outcomes, strict=True)):
        if outcome.kind == "unreadable":
            faults[image.name] = decode_error(outcome.error)
        elif outcome.kind == "other_view":
            problems.append(Problem(other_view, code="mismatch", path=image.path))
        elif outcome.kind == "no_scale":
            remarks.append(Remark(no_scale, str(image.path)))
        elif outcome.kind == "clipped":
            remarks.append(Remark(clipped, image.name))
        if outcome.kind in ("drawn", "clipped"):
            name = _png_name(image.name, taken)
            taken.add(fold_case(name))
            images[number] = replace(image, name=name, path=_drawn_path(folder, number))
    if problems:
        raise InputError(*problems, *(problem for fault in faults.values() for problem in fault.problems))
    return drop_unreadable(replace(labels, images=tuple(images), remarks=tuple(remarks)), faults)


def _png_name(name: str, taken: set[str]) -> str:
    short = PurePosixPath(name).with_suffix(".png").as_posix()
    return short if fold_case(short) == fold_case(name) or fold_case(short) not in taken else f"{name}.png"
