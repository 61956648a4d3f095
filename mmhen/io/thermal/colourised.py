"""Estimating temperatures from colours, frame after frame."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.palette import SATURATED
from mmhen.io.image import is_image, read_image
from mmhen.io.thermal.calibration import Curve
from mmhen.io.thermal.matrix import check_size
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.overlay import NO_OCR, NoScaleError, Overlay, find_overlay
from mmhen.io.thermal.stills import read_still, thermal_kind, view_of
from mmhen.structures import ThermalFrame

OFF_THE_BAR = (
    "most of its colours are not on its scale, so it is no plain thermal picture. Check --bar or --palette."
)
JUMPED = "its labels changed in a way that the scene does not bear out, so one may be misread."
_LEAST_KNOWN = 0.5
_JUMP_C, _CONFIRMATIONS = 0.8, 3
_FIRST_WAIT, _LONGEST_WAIT = 4, 64


class Estimator:
    """For the frames of one camera, in order. It searches for the overlay once, and again when that moves."""

    def __init__(self, options: ThermalOptions, curve: Curve | None = None) -> None:
        self._options, self._curve = options, curve
        self._overlay: Overlay | None = None
        self._failure, self._failures, self._wait = "", 0, 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._doubted: list[np.ndarray] = []

    def estimate(self, frame: ThermalFrame, place: object) -> ThermalFrame:
        """Raises `NoScaleError` for a frame that gets no temperatures."""
        in_video = frame.time_s is not None
        overlay, (low, high) = self.scale_of(frame.pixels, place, patient=in_video)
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
        self, pixels: np.ndarray, place: object, patient: bool = False
    ) -> tuple[Overlay, tuple[float, float]]:
        """A search is slow. When `patient`, the frames between two that fail grow in number."""
        check_size(pixels.shape, place)
        known = self._overlay
        try:
            if known and known.covered.shape == pixels.shape[:2] and known.follow(pixels):
                range_c = known.range_c(pixels, self._options)
                # Between stills the camera's unit may have been changed, which only a search shows.
                if patient or not known.labels or (range_c[0] < 40 and 10 < range_c[1] <= 70):
                    # A bird behind a label hides it for some frames, which is no cause to search again.
                    self._failures, self._wait = 0, _FIRST_WAIT
                    return known, range_c
            self._wait *= bool(self._failures)
        except NoScaleError as error:
            self._failure = str(error)
        if patient and self._wait:
            self._wait -= 1
            raise NoScaleError(self._failure)
        try:
            found = find_overlay(pixels, self._options, place)
            range_c = found.range_c(pixels, self._options)
        except NoScaleError as error:
            self._failure, self._failures = str(error), self._failures + 1
            self._wait = min(2 ** min(self._failures, 10) - 2, _LONGEST_WAIT)
            raise
        self._overlay, self._failures, self._wait = found, 0, _FIRST_WAIT
        return found, range_c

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
                self._doubted = [
                    earlier for earlier in self._doubted if abs(earlier - scene).mean() <= _JUMP_C
                ]
                self._doubted.append(scene)
                for label in overlay.labels or ():
                    label.forget()
                if len(self._doubted) <= _CONFIRMATIONS:
                    raise NoScaleError(JUMPED)
        self._last, self._doubted = (range_c, scene), []


def levels_of(pixels: np.ndarray, overlay: Overlay) -> np.ndarray:
    levels = overlay.palette.levels(pixels)
    levels[overlay.covered] = np.nan
    if np.isfinite(levels[::4, ::4]).sum() <= _LEAST_KNOWN * overlay.scene_pixels / 16:
        raise NoScaleError(OFF_THE_BAR)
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
        raise InputError(f"{path}: holds no temperatures to calibrate on. Give a radiometric file.")
    picture, celsius, aligned = still.picture, still.grid.celsius, still.aligned
    celsius = np.where(still.grid.at_least | still.grid.at_most, np.float32(np.nan), celsius)
    if picture is None or thermal_kind(path) != "flir":
        if not (beside := picture_beside(path)):
            raise InputError(
                f"{path}: has no colours. Put the same frame beside it, as {path.stem}.png or .jpg."
            )
        picture = read_image(beside)
        window = view_of(picture, celsius)
        celsius, aligned = celsius[window or ...], window is not None
    if not aligned:
        raise InputError(f"{path}: its picture and its temperatures show different views. Use another frame.")
    try:
        overlay, (low, high) = Estimator(options).scale_of(picture, path)
        levels = levels_of(picture, overlay)
    except NoScaleError as error:
        raise InputError(
            f"{path}: {'' if str(error) == NO_OCR else 'cannot be calibrated on: '}{error}"
        ) from error
    truth = cv2.resize(celsius, picture.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return Curve.fit(levels, (truth - low) / (high - low), overlay.palette, path)
