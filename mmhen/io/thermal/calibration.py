"""Setting temperatures against a radiometric frame, or against a patch of known temperature."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.imaging.palette import SATURATED, Palette
from mmhen.io.thermal import reasons
from mmhen.io.thermal.options import Reference
from mmhen.io.thermal.reasons import NoScaleError
from mmhen.structures import ThermalFrame

_BANDS = 32
_MIN_BAND_PIXELS = 30
_MAX_NONLINEARITY = 0.05
"""A curve that strays from a straight line by this share of the bar comes from an equalised picture."""
_MAX_OFFSET_C = 5.0
_MAX_SPREAD_C = 1.5
_JUMP_C = 0.7


def _thumbnail(levels: np.ndarray) -> np.ndarray:
    filled = np.nan_to_num(levels, nan=float(np.nanmedian(levels)))
    return cv2.resize(filled, (16, 12), interpolation=cv2.INTER_AREA).ravel()


@dataclass(frozen=True, eq=False)
class Curve:
    """For each level of the bar, the share of the way between its labels that it truly means."""

    levels: np.ndarray
    shares: np.ndarray
    palette: Palette
    scene: np.ndarray | None
    """The view that it holds for, if it does not hold for all."""

    @classmethod
    def fit(cls, levels: np.ndarray, shares: np.ndarray, palette: Palette, path: Path) -> "Curve":
        """`shares` is the truth on the same pixels as `levels`; either may be NaN."""
        usable = (levels > SATURATED) & (levels < 1 - SATURATED) & np.isfinite(shares)
        seen = levels[usable]
        truth = shares[usable]
        bands = [
            band
            for n in range(_BANDS)
            if (band := (seen * _BANDS).astype(int) == n).sum() >= _MIN_BAND_PIXELS
        ]
        if len(bands) < _BANDS // 4 or not np.ptp(truth) or np.corrcoef(seen, truth)[0, 1] < 0.7:
            cause = (
                "its colours match its temperatures over too small a part of the colour bar. Use a picture "
                "that shows both birds and background."
            )
            raise InputError(cause, code="mismatch", path=path, option="calibrate")
        knots, values = (np.array([np.median(part[band]) for band in bands]) for part in (seen, truth))
        values = (np.maximum.accumulate(values) + np.minimum.accumulate(values[::-1])[::-1]) / 2
        is_nonlinear = np.ptp(values - knots) > 2 * _MAX_NONLINEARITY
        # Beyond the levels that the picture holds, the last correction carries on.
        ends = values[0] - knots[0], values[-1] + 1 - knots[-1]
        return cls(
            np.r_[0, knots, 1],
            np.r_[ends[0], values, ends[1]],
            palette,
            _thumbnail(levels) if is_nonlinear else None,
        )

    def apply(self, levels: np.ndarray, palette: Palette) -> np.ndarray:
        if palette.distance(self.palette) > 12:
            raise NoScaleError(reasons.other_palette())
        if self.scene is not None and not np.corrcoef(self.scene, _thumbnail(levels))[0, 1] >= 0.7:
            raise NoScaleError(reasons.other_scene())
        return np.interp(levels, self.levels, self.shares).astype(np.float32)


class PatchReading(NamedTuple):
    offset_c: float
    scene_c: float
    """The median of the frame, after the shift."""
    time_s: float


class Patch:
    """Shifts each frame of one file so that the reference reads its known temperature."""

    def __init__(self, reference: Reference, path: Path, last: PatchReading | None = None) -> None:
        self._reference = reference
        self._path = path
        self.last = last
        """From the last frame that was accepted."""

    def apply(self, frame: ThermalFrame) -> ThermalFrame:
        assert frame.celsius is not None and frame.at_least is not None and frame.at_most is not None
        window = self._window(frame)
        patch = frame.celsius[window]
        good = patch[np.isfinite(patch) & ~frame.at_least[window] & ~frame.at_most[window]]
        if good.size < 0.7 * patch.size:
            raise NoScaleError(reasons.patch_hidden())
        low, middle, high = np.percentile(good, [10, 50, 90]).tolist()
        offset = self._reference.celsius - middle
        if high - low > _MAX_SPREAD_C or abs(offset) > _MAX_OFFSET_C:
            raise NoScaleError(reasons.patch_hidden())
        scene = float(np.nanmedian(frame.celsius[::4, ::4])) + offset
        time_s = frame.time_s or 0
        if self.last:
            # The camera's drift moves patch and scene together. A bird before the patch moves it alone.
            last_offset, last_scene, last_s = self.last
            allowed = _JUMP_C + (time_s - last_s) / 3600
            if min(abs(offset - last_offset), abs(scene - last_scene)) > allowed:
                raise NoScaleError(reasons.patch_hidden())
        self.last = PatchReading(offset, scene, time_s)
        return replace(frame, celsius=frame.celsius + np.float32(offset), calibrated=True)

    def _window(self, frame: ThermalFrame) -> tuple[slice, slice]:
        assert frame.celsius is not None
        (left, top, width, height) = self._reference.zone
        size = frame.size
        if left + width > size.width or top + height > size.height:
            cause = (
                f"the {option_name('reference')} patch lies outside its {size.width}×{size.height} frames. "
                "Give LEFT,TOP,WIDTH,HEIGHT=°C, in pixels."
            )
            raise InputError(cause, code="mismatch", path=self._path, option="reference")
        down, across = np.divide(frame.celsius.shape, size)
        first = int(top * down + 0.49)
        start = int(left * across + 0.49)
        return np.s_[
            first : max(round((top + height) * down), first + 1),
            start : max(round((left + width) * across), start + 1),
        ]
