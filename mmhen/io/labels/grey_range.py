"""Labelled images that were drawn from temperatures."""

from pathlib import Path

import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.io.labels.embedded import load_pixels
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.pictures import GreyRange, read_picture
from mmhen.io.thermal.stills import OTHER_VIEW
from mmhen.structures import LabelledImage, LabelSet

GREY_RANGE = "grey_range"
"""The key in a data set's `info`."""


def load_model_input(image: LabelledImage, grey_range: GreyRange | None) -> np.ndarray:
    """A data set that was not drawn by `prepare` may still hold the camera's own files."""
    if not (grey_range and image.path):
        return load_pixels(image)
    pixels = read_picture(image.path, ThermalOptions(), grey_range)
    if pixels.shape[:2] != image.instances.size:
        raise InputError(OTHER_VIEW, code="mismatch", path=image.path)
    return pixels


def grey_range_of(labels: LabelSet) -> GreyRange | None:
    """The mapping that a data set's images were drawn with."""
    match labels.info.get(GREY_RANGE):
        case [int() | float() as low, int() | float() as high] if low < high:
            return float(low), float(high)
    return None


def check_grey_range(labels: LabelSet, grey_range: GreyRange | None, data: Path) -> None:
    if (drawn := grey_range_of(labels)) and grey_range and drawn != tuple(grey_range):
        raise InputError(
            f"its images were drawn from {drawn[0]:g} to {drawn[1]:g} °C, and the model's from "
            f"{grey_range[0]:g} to {grey_range[1]:g}. "
            f"Prepare it with {option_name('grey_range', tuple(grey_range), command='prepare')}.",
            code="mismatch",
            path=data,
        )
