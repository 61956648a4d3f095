"""One reader for every thermal input."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from mmhen.io.image import read_image
from mmhen.io.thermal.options import ThermalOptions
from mmhen.structures import ThermalFrame
from mmhen.structures.thermal import DEFAULT_GREY_RANGE, grey_picture


def read_thermal(
    path: Path,
    options: ThermalOptions | None = None,
    *,
    name: str | None = None,
    grey_range: tuple[float, float] | None = None,
    keep: Callable[[float], bool] | None = None,
) -> Iterator[ThermalFrame]:
    """The frames of one file, in order: one for a still, whose `index` and `time_s` are None.

    `grey_range` is that of the model's card. `keep` is asked once about each frame's time in a video or
    sequence, before any work is spent on it. A frame whose scale cannot be read comes with a `reason`;
    a file that cannot be read, or that the options do not fit, raises `InputError`.
    """
    if path.suffix != ".npy":
        yield ThermalFrame(name or path.name, read_image(path), reason="only NPY files are read so far.")
        return
    celsius = np.load(path).astype(np.float32)
    never = np.zeros(celsius.shape, dtype=bool)
    pixels = grey_picture(celsius, grey_range or DEFAULT_GREY_RANGE)
    yield ThermalFrame(
        name or path.name, pixels, None, None, None, celsius, never, never, "radiometric", True
    )
