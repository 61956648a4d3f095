"""One reader for every thermal input."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mmhen.imaging.zones import outside_zones
from mmhen.io.image import opened_image, read_image
from mmhen.io.thermal.calibration import Curve, Patch
from mmhen.io.thermal.colourised import Estimator, calibration_curve
from mmhen.io.thermal.flir import is_sequence, read_sequence
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.overlay import NoScaleError
from mmhen.io.thermal.pictures import GreyRange, checked, picture_of
from mmhen.io.thermal.stills import OTHER_VIEW, Still, exif_clock, read_still, refuse_optics
from mmhen.io.video import decode_video, is_video
from mmhen.structures import ThermalFrame

Keep = Callable[[float], bool]


def read_thermal(
    path: Path,
    options: ThermalOptions | None = None,
    *,
    name: str | None = None,
    grey_range: GreyRange | None = None,
    keep: Keep | None = None,
) -> Iterator[ThermalFrame]:
    """The frames of one file, in order: one for a still, whose `index` and `time_s` are None.

    `grey_range` is that of the model's card. `keep` is asked once about each frame's time in a video or
    sequence, before any work is spent on it. A frame whose scale cannot be read comes with a `reason`;
    a file that cannot be read, or that the options do not fit, raises `InputError`.
    """
    path, options = Path(path), options or ThermalOptions()
    patch = Patch(options.reference, path) if options.reference else None
    counts: np.ndarray | None = None
    for frame, estimator in _frames(path, options, name or path.name, grey_range, keep):
        try:
            frame = estimator.estimate(frame, path) if estimator else frame
            frame = patch.apply(frame) if patch and frame.celsius is not None else frame
        except NoScaleError as error:
            frame = frame.refused(str(error))
        if options.exclude and frame.celsius is not None:
            if counts is None or counts.shape != frame.celsius.shape:
                inside = (~outside_zones(options.exclude, frame.size, path)).astype(np.float32)
                counts = cv2.resize(inside, frame.celsius.shape[::-1], interpolation=cv2.INTER_AREA) == 0
            frame = replace(
                frame,
                celsius=np.where(counts, frame.celsius, np.float32(np.nan)),
                at_least=counts & frame.at_least,
                at_most=counts & frame.at_most,
            )
        yield frame


def _frames(
    path: Path, options: ThermalOptions, name: str, grey_range: GreyRange | None, keep: Keep | None
) -> Iterator[tuple[ThermalFrame, Estimator | None]]:
    """Frames with their temperatures, or with what can estimate them."""
    if is_sequence(path):
        for index, time_s, records in read_sequence(path, keep):
            frame = _radiometric(name, Still(records.grid(options)), grey_range)
            yield replace(frame, index=index, time_s=time_s), None
    elif is_video(path):
        refuse_optics(path, options)
        estimator = Estimator(options, calibration_curve(options))
        for decoded in decode_video(path):
            if keep is None or keep(decoded.time_s):
                yield (
                    ThermalFrame(name, checked(decoded.pixels(), grey_range), decoded.index, decoded.time_s),
                    estimator,
                )
    elif still := read_still(path, options):
        yield _radiometric(name, still, grey_range), None
    else:
        with opened_image(path, path) as image:
            frame = ThermalFrame(name, checked(read_image(path), grey_range), clock=exif_clock(image))
        yield frame, _for_stills(path.resolve().parent, frame.size, options, calibration_curve(options))


@lru_cache(maxsize=4)
def _for_stills(
    _folder: Path, _size: tuple[int, int], options: ThermalOptions, curve: Curve | None
) -> Estimator:
    """The stills of one folder share the search for their overlay, for as long as it fits them."""
    return Estimator(options, curve)


def _radiometric(name: str, still: Still, grey_range: GreyRange | None) -> ThermalFrame:
    grid = still.grid
    frame = ThermalFrame(name, picture_of(still, grey_range), clock=grid.clock)
    if not still.aligned and grey_range is None:
        return frame.refused(OTHER_VIEW)
    return replace(
        frame,
        celsius=grid.celsius,
        at_least=grid.at_least,
        at_most=grid.at_most,
        method="radiometric",
        calibrated=True,
    )
