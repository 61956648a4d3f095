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
from mmhen.io.thermal.matrix import check_size
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.pictures import GreyRange, check_grey, render_still
from mmhen.io.thermal.reasons import NoScaleError
from mmhen.io.thermal.sequence import decode_sequence, is_sequence
from mmhen.io.thermal.state import ReaderState
from mmhen.io.thermal.stills import OTHER_VIEW, Still, check_no_optics, exif_clock, read_still
from mmhen.io.video.reader import DecodedFrame, is_video
from mmhen.io.video.sampling import sample_frames, sample_video
from mmhen.structures import Size, ThermalFrame


def read_thermal(
    path: Path | str,
    options: ThermalOptions | None = None,
    *,
    grey_range: GreyRange | None = None,
    sample_fps: float | None = None,
) -> Iterator[ThermalFrame]:
    """Read the frames of one thermal file, in order. A still image gives one frame, whose `index` and
    `time_s` are None.

    `grey_range` is the range from the model's card. A frame whose scale cannot be read comes with a `reason`.
    A file that cannot be read, or that the options do not fit, raises `InputError`.

    Example:
        >>> (frame,) = read_thermal("flir.png")
        >>> frame.method, float(frame.celsius.max())
        ('radiometric', 40.0)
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
        self.options = options or ThermalOptions()
        self.grey_range = grey_range
        self.sample_fps = sample_fps
        self._still_size: Size | None = None
        self._still_estimator: Estimator | None = None

    def read(self, path: Path, name: str | None = None) -> Iterator[ThermalFrame]:
        """The frames of one file, in order."""
        return (frame for frame, _ in self.read_with_state(path, name))

    def read_with_state(
        self, path: Path, name: str | None = None, after: ReaderState | None = None
    ) -> Iterator[tuple[ThermalFrame, ReaderState]]:
        """Each frame, with the reader's state after it.

        Given such a state as `after`, it yields exactly what followed that frame: the rest of the same
        video or sequence, or the next still.
        """
        if after and after.still_size:
            self._still_size = after.still_size
            self._still_estimator = Estimator(self.options, self._curve, after.estimator)
        if after and after.index is None:
            after = None
        options = self.options
        patch = Patch(options.reference, path, after.patch if after else None) if options.reference else None
        included: np.ndarray | None = None
        for frame, estimator in self._frames(path, name or path.name, after):
            try:
                frame = estimator.estimate(frame, path) if estimator else frame
                frame = patch.apply(frame) if patch and frame.celsius is not None else frame
            except NoScaleError as error:
                frame = frame.without_temperatures(str(error))
            if options.exclude and frame.celsius is not None:
                if included is None:
                    inside = (~outside_zones(options.exclude, frame.size, path)).astype(np.float32)
                    shares = cv2.resize(inside, frame.celsius.shape[::-1], interpolation=cv2.INTER_AREA)
                    included = shares == 0
                frame = replace(
                    frame,
                    celsius=np.where(included, frame.celsius, np.float32(np.nan)),
                    at_least=included & frame.at_least,
                    at_most=included & frame.at_most,
                )
            yield frame, self._state(frame, estimator, patch)

    def _state(self, frame: ThermalFrame, estimator: Estimator | None, patch: Patch | None) -> ReaderState:
        if frame.index is None:
            state = self._still_estimator.state() if self._still_estimator else None
            return ReaderState(state, self._still_size, None, None, None)
        state = estimator.state() if estimator else None
        return ReaderState(state, None, patch.last if patch else None, frame.index, frame.time_s)

    @cached_property
    def _curve(self) -> Curve | None:
        return calibration_curve(self.options)

    def _frames(
        self, path: Path, name: str, after: ReaderState | None
    ) -> Iterator[tuple[ThermalFrame, Estimator | None]]:
        """Frames with their temperatures, or with what can estimate them."""
        options = self.options
        grey_range = self.grey_range
        if is_sequence(path):
            for sampled, _ in sample_frames(decode_sequence(path, options), self.sample_fps, None):
                if after is None or sampled.index > (after.index or 0):
                    frame = _radiometric(name, Still(sampled.grid), grey_range)
                    yield replace(frame, index=sampled.index, time_s=sampled.time_s), None
        elif is_video(path):
            check_no_optics(path, options)
            estimator = Estimator(options, self._curve, after.estimator if after else None)
            for index, decoded in _video_samples(path, self.sample_fps, after):
                pixels = check_grey(decoded.pixels(), grey_range, path)
                yield ThermalFrame(name, pixels, index, decoded.time_s), estimator
        elif still := read_still(path, options):
            yield _radiometric(name, still, grey_range), None
        else:
            with opened_image(path, path) as image:
                check_size(image.size[::-1], path)
                pixels = check_grey(read_image(path), grey_range, path)
                frame = ThermalFrame(name, pixels, clock=exif_clock(image))
            if self._still_size != frame.size:
                self._still_estimator = Estimator(options, self._curve)
                self._still_size = frame.size
            yield frame, self._still_estimator


def _video_samples(
    path: Path, fps: float | None, after: ReaderState | None
) -> Iterator[tuple[int, DecodedFrame]]:
    """The sampled frames that follow `after`, each with its number from the start of the file."""
    last_index = -1
    if after and after.index is not None and after.time_s is not None:
        last_index = after.index
        samples = sample_video(path, fps, after.time_s)
        first = next(samples, None)
        # After a seek, the numbers count from a key frame. The known frame shows by how much they are off.
        if first and first.frame.time_s == after.time_s:
            offset = last_index - first.frame.index
            yield from ((frame.index + offset, frame) for frame, _ in samples)
            return
    yield from ((frame.index, frame) for frame, _ in sample_video(path, fps) if frame.index > last_index)


def _radiometric(name: str, still: Still, grey_range: GreyRange | None) -> ThermalFrame:
    grid = still.grid
    frame = ThermalFrame(name, render_still(still, grey_range), clock=grid.clock)
    if not still.aligned and grey_range is None:
        return frame.without_temperatures(OTHER_VIEW)
    return replace(
        frame,
        celsius=grid.celsius,
        at_least=grid.at_least,
        at_most=grid.at_most,
        method="radiometric",
        calibrated=True,
    )
