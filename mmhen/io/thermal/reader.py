"""One reader for every thermal input."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from mmhen.imaging.zones import outside_zones
from mmhen.io.image import opened_image, read_image
from mmhen.io.thermal.calibration import Curve, Patch
from mmhen.io.thermal.colourised import Estimator, calibration_curve
from mmhen.io.thermal.flir import is_sequence, read_sequence
from mmhen.io.thermal.matrix import check_size
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.overlay import NoScaleError
from mmhen.io.thermal.pictures import GreyRange, render_still, warn_if_coloured
from mmhen.io.thermal.stills import OTHER_VIEW, Still, check_no_optics, exif_clock, read_still
from mmhen.io.video.reader import is_video
from mmhen.io.video.sampling import sample_video
from mmhen.structures import Size, ThermalFrame


def read_thermal(
    path: Path | str,
    options: ThermalOptions | None = None,
    *,
    grey_range: GreyRange | None = None,
    sample_fps: float | None = None,
) -> Iterator[ThermalFrame]:
    """The frames of one file, in order: one for a still, whose `index` and `time_s` are None.

    `grey_range` is that of the model's card. A frame whose scale cannot be read comes with a `reason`;
    a file that cannot be read, or that the options do not fit, raises `InputError`.
    """
    return ThermalReader(options, grey_range, sample_fps).read(Path(path))


class ThermalReader:
    """`read_thermal` for one camera's files. Its stills share the slow search for their overlay."""

    def __init__(
        self,
        options: ThermalOptions | None = None,
        grey_range: GreyRange | None = None,
        sample_fps: float | None = None,
    ) -> None:
        self.options, self.grey_range, self.sample_fps = options or ThermalOptions(), grey_range, sample_fps
        self._for_stills: tuple[Size, Estimator] | None = None

    def read(self, path: Path, name: str | None = None) -> Iterator[ThermalFrame]:
        options = self.options
        patch = Patch(options.reference, path) if options.reference else None
        counts: np.ndarray | None = None
        for frame, estimator in self._frames(path, name or path.name):
            try:
                frame = estimator.estimate(frame, path) if estimator else frame
                frame = patch.apply(frame) if patch and frame.celsius is not None else frame
            except NoScaleError as error:
                frame = frame.refused(str(error))
            if options.exclude and frame.celsius is not None:
                if counts is None:
                    inside = (~outside_zones(options.exclude, frame.size, path)).astype(np.float32)
                    counts = cv2.resize(inside, frame.celsius.shape[::-1], interpolation=cv2.INTER_AREA) == 0
                frame = replace(
                    frame,
                    celsius=np.where(counts, frame.celsius, np.float32(np.nan)),
                    at_least=counts & frame.at_least,
                    at_most=counts & frame.at_most,
                )
            yield frame

    @cached_property
    def _curve(self) -> Curve | None:
        return calibration_curve(self.options)

    def _frames(self, path: Path, name: str) -> Iterator[tuple[ThermalFrame, Estimator | None]]:
        """Frames with their temperatures, or with what can estimate them."""
        options, grey_range = self.options, self.grey_range
        if is_sequence(path):
            for index, time_s, records in read_sequence(path, self.sample_fps):
                frame = _radiometric(name, Still(records.grid(options)), grey_range)
                yield replace(frame, index=index, time_s=time_s), None
        elif is_video(path):
            check_no_optics(path, options)
            estimator = Estimator(options, self._curve)
            for decoded, _ in sample_video(path, self.sample_fps):
                pixels = warn_if_coloured(decoded.pixels(), grey_range)
                yield ThermalFrame(name, pixels, decoded.index, decoded.time_s), estimator
        elif still := read_still(path, options):
            yield _radiometric(name, still, grey_range), None
        else:
            with opened_image(path, path) as image:
                check_size(image.size[::-1], path)
                frame = ThermalFrame(
                    name, warn_if_coloured(read_image(path), grey_range), clock=exif_clock(image)
                )
            if not self._for_stills or self._for_stills[0] != frame.size:
                self._for_stills = frame.size, Estimator(options, self._curve)
            yield frame, self._for_stills[1]


def _radiometric(name: str, still: Still, grey_range: GreyRange | None) -> ThermalFrame:
    grid = still.grid
    frame = ThermalFrame(name, render_still(still, grey_range), clock=grid.clock)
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
