"""What a model sees of a file that holds temperatures, in training and afterwards alike."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.image import read_image
from mmhen.io.thermal.matrix import is_matrix
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.sequence import is_sequence, read_sequence
from mmhen.io.thermal.stills import Still, read_still, thermal_kind
from mmhen.io.video.reader import is_video
from mmhen.io.video.sampling import read_frames_at
from mmhen.structures import Size
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture

GreyRange = tuple[float, float]


def render_still(still: Still, grey_range: GreyRange | None) -> np.ndarray:
    """With a `grey_range`, the temperatures are drawn at the size of the file's own picture."""
    if grey_range is None and still.picture is not None:
        return still.picture
    size = Size(*still.picture.shape[:2]) if still.picture is not None and still.aligned else None
    return grey_picture(still.grid.celsius, grey_range or DEFAULT_GREY_RANGE, size)


def read_picture(path: Path, options: ThermalOptions, grey_range: GreyRange | None) -> np.ndarray:
    """A still for a model with that `grey_range`. One without saw images as `read_image` gives them."""
    if (grey_range or thermal_kind(path) == "matrix") and (still := read_still(path, options)):
        return render_still(still, grey_range)
    return read_image(path)


def pictures_at(
    path: Path, options: ThermalOptions, times_s: Sequence[float]
) -> Iterator[tuple[float, np.ndarray]]:
    """What to show a person of the frames at these rising times. A still has one, at any time."""
    if is_video(path):
        yield from read_frames_at(path, times_s)
    elif is_sequence(path):
        frames = read_sequence(path)
        for wanted_s in times_s:
            if records := next((records for _, time_s, records in frames if time_s >= wanted_s), None):
                yield wanted_s, render_still(Still(records.grid(options)), None)
    elif still := read_still(path, options):
        yield times_s[0], render_still(still, None if still.aligned else DEFAULT_GREY_RANGE)
    else:
        yield times_s[0], read_image(path)


def check_grey(pixels: np.ndarray, grey_range: GreyRange | None, path: Path | str) -> np.ndarray:
    """The pixels, unless they have colours and the model learnt from temperatures."""
    if grey_range and np.ptp(pixels[::16, ::16], axis=2).mean() > 8:
        keep_colours = option_name("keep_colours", True, command="prepare")
        cause = (
            "is a colour picture, but the model was trained on temperatures drawn in grey, so it would "
            f"miss birds. Give the radiometric files, or prepare the training data with {keep_colours}."
        )
        raise InputError(cause, code="mismatch", path=path, option="model")
    return pixels


def check_have_pictures(files: Iterable[Path], grey_range: GreyRange | None) -> None:
    """Refuse files that hold only temperatures, if the model learnt from pictures."""
    if grey_range is None and (bare := [file for file in files if is_matrix(file) or is_sequence(file)]):
        others = f" The same is true of {len(bare) - 1} more of the files." if len(bare) > 1 else ""
        cause = (
            "contains only temperatures, but the model was trained on pictures, so it would miss birds. "
            f"Make images from such files with mmhen frames, label them, and train on them.{others}"
        )
        raise InputError(cause, code="mismatch", path=bare[0], option="model")
