"""`mmhen frames` for single files of temperatures, which labelling tools cannot show."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.atomic import move, reporting_errors_at
from mmhen.io.digest import digest_of, file_digest
from mmhen.io.files import to_jsonable
from mmhen.io.footage import is_footage
from mmhen.io.image import read_image
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.stills import read_still, thermal_kind, write_thermal_png
from mmhen.jobs.manifest import FolderKind, Manifest
from mmhen.jobs.output_folder import OutputFolder
from mmhen.jobs.publishing import check_labelled_images, remove_empty_folders, user_file_problem
from mmhen.prepare.saved_work import file_state, is_written, saved_work_in
from mmhen.progress import with_progress
from mmhen.recordings.media import find_media
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture

_WORK_FOLDER = ".mmhen-stills"
"""The images lie among other files. This hidden folder has their lock and saved work until all are drawn."""
_STILLS = FolderKind("frames", marker="")


def holds_stills(path: Path) -> bool:
    """Whether it is a file of temperatures, or a folder of such files without any video."""
    try:
        files = find_media([path], thermal=True).values()
    except InputError:
        return False
    try:
        return not any(map(is_footage, files)) and any(map(thermal_kind, files))
    except InputError:
        return True  # an unreadable image, which drawing will name


def draw_stills(
    inputs: Sequence[Path], out: Path, thermal: ThermalOptions, overwrite: bool
) -> tuple[list[Path], list[Problem]]:
    """Write each file that holds temperatures as a grey PNG to label. The PNG holds the temperatures too.

    Returns:
        The PNGs, and what is wrong with each file that could not be read.
    """
    files = find_media(inputs, thermal=True)
    if inside := [path for path in files.values() if path.resolve().is_relative_to(out.resolve())]:
        cause = f"contains the input {inside[0]}. Choose another folder for the images."
        raise InputError(cause, code="holds_input", path=out)
    sources = dict(zip(_png_names(files), files.values(), strict=True))
    with (
        reporting_errors_at(out, Path(_WORK_FOLDER)),
        OutputFolder(out / _WORK_FOLDER, _STILLS) as folder,
    ):
        for name in sources:
            _check_replaceable(out / name, overwrite)
        with saved_work_in(folder, to_jsonable(asdict(thermal))) as work:
            drawn, problems = _draw_all(sources, thermal, work)
            _check_not_labelled(out, drawn)
        for name, path in drawn.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            move(path, out / name)
        folder.cancel()
    remove_empty_folders([folder.path])
    return [out / name for name in drawn], problems


def _png_names(names: Collection[str]) -> Iterable[str]:
    short = [f"{name.removesuffix(Path(name).suffix)}.png" for name in names]
    are_distinct = len({name.casefold() for name in short}) == len(short)
    return short if are_distinct else [f"{name}.png" for name in names]


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if not os.path.lexists(path):
        return
    if not overwrite:
        cause = f"already exists. Choose another folder, or pass {option_name('overwrite', True)}."
        raise InputError(cause, code="exists", path=path, option="overwrite")
    if not _is_as_drawn(path):
        raise InputError(user_file_problem(path))


def _is_as_drawn(path: Path) -> bool:
    """Whether mmhen drew it and nobody has changed it. Its own temperatures show that, without a record."""
    try:
        if path.is_symlink() or thermal_kind(path) != "drawn":
            return False
        still = read_still(path, ThermalOptions())
        return still is not None and np.array_equal(
            read_image(path), grey_picture(still.grid.celsius, DEFAULT_GREY_RANGE)
        )
    except InputError:
        return False


def _draw_all(
    sources: Mapping[str, Path], thermal: ThermalOptions, work: Path
) -> tuple[dict[str, Path], list[Problem]]:
    """The PNGs in `work` by their final names, and the problems. An earlier run's PNGs are used again."""
    drawn = {}
    problems: list[Problem] = []
    for name, source in with_progress(sources.items(), "Drawing temperatures", len(sources)):
        path = work / f"{digest_of(ascii((name, file_state(source))))}.png"
        try:
            if is_written(path):
                drawn[name] = path
            elif not is_footage(source) and thermal_kind(source) and (still := read_still(source, thermal)):
                write_thermal_png(path, still.grid)
                drawn[name] = path
        except InputError as error:
            problems += error.problems
    return drawn, problems


def _check_not_labelled(out: Path, drawn: Mapping[str, Path]) -> None:
    """Refuse to change an image that somebody has labelled."""
    earlier = {name: file_digest(out / name) for name in drawn if (out / name).is_file()}
    new = {name: file_digest(drawn[name]) for name in earlier}
    check_labelled_images(out, Manifest(files=earlier), new, [])
