"""A choice of scale, kept with the work that was done at it."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from mmhen.errors import InputError, option_name
from mmhen.inference.scaling.choice import ScaleChoice
from mmhen.io.files import read_record, write_json
from mmhen.progress import notice, status

VERSION = 1
_SHOWN = 5


def read_choice(path: Path) -> ScaleChoice:
    return read_record(path, ScaleChoice, VERSION, "Delete it, and resume the run.")


def saved_choice(path: Path, search: Callable[[], ScaleChoice]) -> ScaleChoice:
    if not path.is_file():
        write_json(path, {"version": VERSION} | msgspec.to_builtins(search()), indent=1)
    return read_choice(path)


def announce_choices(choices: Mapping[str, ScaleChoice]) -> None:
    """Print what was found for the first few cameras that needed a scale, and for all that do not fit."""
    scaled = [name for name, choice in choices.items() if choice.bands and choice.fits]
    for name in scaled[:_SHOWN]:
        status(f"{name}: {choices[name].describe()}")
    if unfit := [name for name, choice in choices.items() if not choice.fits]:
        more = f" and {len(unfit) - 1} more" if unfit[1:] else ""
        notice(f"{unfit[0]}{more}: {choices[unfit[0]].describe()} Do not rely on these detections.")


def check_fits(choice: ScaleChoice, footage: Path) -> None:
    """For commands that measure birds. `predict` only warns, since its overlays show the fault."""
    if not choice.fits:
        cause = (
            f"{choice.describe()} This footage is therefore left out. Make a model for it with mmhen teach "
            "birds, or label some of its frames and train on them. If mmhen predict shows that the model "
            f"does find its birds, pass {option_name('scale')} or {option_name('find_scale', False)}."
        )
        raise InputError(cause, code="mismatch", path=footage, option="model")
