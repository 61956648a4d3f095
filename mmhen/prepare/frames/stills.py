"""`mmhen frames` for single files of temperatures, which labelling tools cannot show."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.footage import is_footage
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.stills import read_still, thermal_kind, write_thermal_png
from mmhen.progress import with_progress
from mmhen.recordings.media import find_media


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
    inputs: Sequence[Path | str],
    out: Path | str,
    *,
    thermal: ThermalOptions | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write each file that holds temperatures as a grey PNG to label. It holds the temperatures too.

    A file that cannot be read raises an InputError once the others are done.
    """
    out = Path(out)
    files = find_media([Path(path) for path in inputs], thermal=True)
    if inside := [path for path in files.values() if path.resolve().is_relative_to(out.resolve())]:
        raise InputError(f"{out}: holds the input {inside[0]}. Choose another folder for the images.")
    names = {name: f"{name.removesuffix(Path(name).suffix)}.png" for name in files}
    if len({name.casefold() for name in names.values()}) < len(names):
        names = {name: f"{name}.png" for name in files}
    for name in names.values():
        if (out / name).exists() and not (overwrite and thermal_kind(out / name) == "drawn"):
            remedy = "" if overwrite else ", or pass --overwrite to draw it again"
            raise InputError(f"{out / name}: already exists. Choose another --out{remedy}.")
    written, problems = [], list[str]()
    for name, path in with_progress(files.items(), "Drawing temperatures", len(files)):
        try:
            if (
                not is_footage(path)
                and thermal_kind(path)
                and (still := read_still(path, thermal or ThermalOptions()))
            ):
                write_thermal_png(out / names[name], still.grid)
                written.append(out / names[name])
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return written
