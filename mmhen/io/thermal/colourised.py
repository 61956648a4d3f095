"""Estimating temperatures from colours, frame after frame."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.palette import SATURATED
from mmhen.io.image import is_image, read_image
from mmhen.io.thermal import reasons
from mmhen.io.thermal.calibration import Curve
from mmhen.io.thermal.given_range import RangeCheck
from mmhen.io.thermal.markers import blank_markers
from mmhen.io.thermal.matrix import check_size
from mmhen.io.thermal.ocr import has_ocr
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.overlay import Overlay, OverlayState, find_overlay
from mmhen.io.thermal.reasons import NoScaleError
from mmhen.io.thermal.stills import read_still, thermal_kind, view_of
from mmhen.structures import ThermalFrame

_MIN_KNOWN_SHARE = 0.5
_JUMP_C = 0.8
_CONFIRMATIONS = 3
_FIRST_WAIT = 4
_MAX_WAIT = 64


@dataclass(frozen=True, eq=False)
class EstimatorState:
    """What an `Estimator` carries from one frame to the next."""

    overlay: OverlayState | None = None
    failure: str = ""
    """The reason of the last frame whose scale could not be read."""
    failures: int = 0
    """How many searches have failed in a row."""
    wait: int = 0
    """How many frames to refuse before the next search."""
    last: tuple[np.ndarray, np.ndarray] | None = None
    """The range of the last frame that was accepted, and the quantiles of its temperatures."""
    unconfirmed: tuple[np.ndarray, ...] = ()
    """The quantiles of the frames since then whose labels jumped."""
    range_check: RangeCheck = field(default_factory=RangeCheck)


class Estimator:
    """For the frames of one camera, in order. It searches for the overlay once, and again when that moves."""

    def __init__(
        self, options: ThermalOptions, curve: Curve | None = None, state: EstimatorState | None = None
    ) -> None:
        state = state or EstimatorState()
        self._options = options
        self._curve = curve
        self._overlay = Overlay.from_state(state.overlay) if state.overlay else None
        self._failure = state.failure
        self._failures = state.failures
        self._wait = state.wait
        self._last = state.last
        self._unconfirmed = list(state.unconfirmed)
        self._range_check = state.range_check

    def state(self) -> EstimatorState:
        overlay = self._overlay.state() if self._overlay else None
        return EstimatorState(
            overlay,
            self._failure,
            self._failures,
            self._wait,
            self._last,
            tuple(self._unconfirmed),
            self._range_check,
        )

    def estimate(self, frame: ThermalFrame, path: Path) -> ThermalFrame:
        """Raises `NoScaleError` for a frame that gets no temperatures."""
        in_video = frame.time_s is not None
        overlay, (low, high) = self.scale_of(frame.pixels, path, in_video)
        if self._options.range and overlay.bar:
            overlay = self._check_given_range(overlay, frame.pixels, path, in_video)
        levels = levels_of(frame.pixels, overlay)
        if in_video and overlay.labels:
            self._check_against_scene(levels, np.array([low, high]), overlay)
        shares = self._curve.apply(levels, overlay.palette) if self._curve else levels
        return replace(
            frame,
            celsius=np.float32(low) + shares * np.float32(high - low),
            at_least=levels >= 1 - SATURATED,
            at_most=levels <= SATURATED,
            method="estimated",
            calibrated=self._curve is not None,
            range_c=(low, high),
        )

    def scale_of(
        self, pixels: np.ndarray, path: Path, in_video: bool = False
    ) -> tuple[Overlay, tuple[float, float]]:
        """A search is slow. In a video, the wait after each search that fails is longer than before."""
        check_size(pixels.shape, path)
        known = self._overlay
        try:
            if known and known.covered.shape == pixels.shape[:2] and known.update_palette(pixels):
                range_c = known.range_c(pixels, self._options)
                # Between stills the camera's unit may have been changed, which only a search shows.
                if in_video or not known.labels or (range_c[0] < 40 and 10 < range_c[1] <= 70):
                    # A bird behind a label hides it for some frames, which is no cause to search again.
                    self._failures = 0
                    self._wait = _FIRST_WAIT
                    return known, range_c
            self._wait *= bool(self._failures)
        except NoScaleError as error:
            self._failure = str(error)
        if in_video and self._wait:
            self._wait -= 1
            raise NoScaleError(self._failure)
        try:
            found = find_overlay(pixels, self._options, path)
            range_c = found.range_c(pixels, self._options)
        except NoScaleError as error:
            self._failure = str(error)
            self._failures = self._failures + 1
            self._wait = min(2 ** min(self._failures, 10) - 2, _MAX_WAIT)
            raise
        self._overlay = found
        self._failures = 0
        self._wait = _FIRST_WAIT
        return found, range_c

    def _check_given_range(self, overlay: Overlay, pixels: np.ndarray, path: Path, in_video: bool) -> Overlay:
        if not all(overlay.checked_labels) and self._range_check.is_time_to_search and has_ocr():
            with suppress(NoScaleError):
                found = find_overlay(pixels, self._options, path)
                if found.checked_labels.count(None) < overlay.checked_labels.count(None):
                    overlay = self._overlay = found
        self._range_check = self._range_check.after(overlay, pixels, self._options, path, in_video)
        self._range_check.raise_if_in_doubt()
        return overlay

    def _check_against_scene(self, levels: np.ndarray, range_c: np.ndarray, overlay: Overlay) -> None:
        """When the range truly moves, the colours move against it. A misread digit shifts the whole scene."""
        quantiles = np.nanpercentile(levels[::4, ::4], [25, 50, 75, 97])
        scene = range_c[0] + quantiles * (range_c[1] - range_c[0])
        if self._last is not None:
            last_range, last_scene = self._last
            moved = range_c - last_range
            # What the change of labels alone does to the scene, against what was seen to happen to it.
            if (
                np.minimum(abs(moved[0] + quantiles * (moved[1] - moved[0])), abs(scene - last_scene)).mean()
                > _JUMP_C
            ):
                self._unconfirmed = [
                    earlier for earlier in self._unconfirmed if abs(earlier - scene).mean() <= _JUMP_C
                ]
                self._unconfirmed.append(scene)
                for label in overlay.labels or ():
                    label.clear_cache()
                if len(self._unconfirmed) <= _CONFIRMATIONS:
                    raise NoScaleError(reasons.labels_jumped())
        self._last = (range_c, scene)
        self._unconfirmed = []


def levels_of(pixels: np.ndarray, overlay: Overlay) -> np.ndarray:
    levels = overlay.palette.levels(pixels)
    blank_markers(pixels, levels)
    levels[overlay.covered] = np.nan
    if np.isfinite(levels[::4, ::4]).sum() <= _MIN_KNOWN_SHARE * overlay.scene_pixels / 16:
        raise NoScaleError(reasons.colours_off_the_bar())
    return levels


def picture_beside(path: Path) -> Path | None:
    """The image of the same name."""
    alike = (file for file in path.parent.iterdir() if file.stem == path.stem and file != path)
    return min(filter(is_image, alike), default=None)


def calibration_curve(options: ThermalOptions) -> Curve | None:
    """From a FLIR JPEG, or from a matrix and the picture of the same name beside it."""
    if options.calibrate is None:
        return None
    path = Path(options.calibrate)
    still = read_still(path, ThermalOptions(counts=options.counts, unit=options.unit))
    if still is None:
        cause = "contains no temperatures to calibrate on. Give a radiometric file."
        raise InputError(cause, code="no_temperatures", path=path, option="calibrate")
    picture = still.picture
    celsius = still.grid.celsius
    aligned = still.aligned
    celsius = np.where(still.grid.at_least | still.grid.at_most, np.float32(np.nan), celsius)
    if picture is None or thermal_kind(path) != "flir":
        if not (beside := picture_beside(path)):
            cause = f"has no colours. Put the same frame beside it, as {path.stem}.png or .jpg."
            raise InputError(cause, code="not_found", path=path, option="calibrate")
        picture = read_image(beside)
        window = view_of(picture, celsius)
        celsius = celsius[window or ...]
        aligned = window is not None
    if not aligned:
        cause = "its picture and its temperatures show different views. Use another frame."
        raise InputError(cause, code="mismatch", path=path, option="calibrate")
    try:
        overlay, (low, high) = Estimator(options).scale_of(picture, path)
        levels = levels_of(picture, overlay)
    except NoScaleError as error:
        if str(error) == reasons.no_ocr():
            raise InputError(str(error), code="not_installed", path=path, option="calibrate") from error
        cause = f"cannot be used for calibration: {error}"
        raise InputError(cause, code="no_temperatures", path=path, option="calibrate") from error
    truth = cv2.resize(celsius, picture.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return Curve.fit(levels, (truth - low) / (high - low), overlay.palette, path)
