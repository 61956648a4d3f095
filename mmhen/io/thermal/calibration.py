"""Setting temperatures against a radiometric frame, or against a patch of known temperature."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.palette import SATURATED, Palette
from mmhen.io.thermal.options import Reference
from mmhen.io.thermal.overlay import NoScaleError
from mmhen.structures import ThermalFrame

OTHER_COLOURS = "its colours are not those of the --calibrate picture. Use one with the same palette."
OTHER_SCENE = (
    "its camera spreads the colours to suit each scene, and this is not the scene of --calibrate. "
    "Set the camera to a linear scale, or calibrate on this view."
)
PATCH_HIDDEN = "its --reference patch is hidden, uneven or beyond the colour bar. Check its place and its °C."
_BANDS, _LEAST_PIXELS = 32, 30
_BENT = 0.05
"""A curve that strays from a straight line by this share of the bar comes from an equalised picture."""
_MOST_OFFSET_C, _EVEN_C, _JUMP_C = 5.0, 1.5, 0.7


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
    def fit(cls, levels: np.ndarray, shares: np.ndarray, palette: Palette, place: object) -> "Curve":
        """`shares` is the truth on the same pixels as `levels`; either may be NaN."""
        usable = (levels > SATURATED) & (levels < 1 - SATURATED) & np.isfinite(shares)
        seen, truth = levels[usable], shares[usable]
        bands = [
            band for n in range(_BANDS) if (band := (seen * _BANDS).astype(int) == n).sum() >= _LEAST_PIXELS
        ]
        if len(bands) < _BANDS // 4 or not np.ptp(truth) or np.corrcoef(seen, truth)[0, 1] < 0.7:
            raise InputError(
                f"{place}: its colours do not follow its temperatures over enough of the bar. "
                "Use a picture that shows both birds and background."
            )
        knots, values = (np.array([np.median(part[band]) for band in bands]) for part in (seen, truth))
        values = (np.maximum.accumulate(values) + np.minimum.accumulate(values[::-1])[::-1]) / 2
        bent = np.ptp(values - knots) > 2 * _BENT
        # Beyond the levels that the picture holds, the last correction carries on.
        ends = values[0] - knots[0], values[-1] + 1 - knots[-1]
        return cls(
            np.r_[0, knots, 1], np.r_[ends[0], values, ends[1]], palette, _thumbnail(levels) if bent else None
        )

    def apply(self, levels: np.ndarray, palette: Palette) -> np.ndarray:
        if palette.distance(self.palette) > 12:
            raise NoScaleError(OTHER_COLOURS)
        if self.scene is not None and not np.corrcoef(self.scene, _thumbnail(levels))[0, 1] >= 0.7:
            raise NoScaleError(OTHER_SCENE)
        return np.interp(levels, self.levels, self.shares).astype(np.float32)


class Patch:
    """Shifts each frame of one file so that the reference reads its known temperature."""

    def __init__(self, reference: Reference, place: object) -> None:
        self._reference, self._place = reference, place
        self._last: tuple[float, float, float] | None = None

    def apply(self, frame: ThermalFrame) -> ThermalFrame:
        assert frame.celsius is not None and frame.at_least is not None and frame.at_most is not None
        window = self._window(frame)
        patch = frame.celsius[window]
        good = patch[np.isfinite(patch) & ~frame.at_least[window] & ~frame.at_most[window]]
        if good.size < 0.7 * patch.size:
            raise NoScaleError(PATCH_HIDDEN)
        low, middle, high = np.percentile(good, [10, 50, 90]).tolist()
        offset = self._reference.celsius - middle
        if high - low > _EVEN_C or abs(offset) > _MOST_OFFSET_C:
            raise NoScaleError(PATCH_HIDDEN)
        scene, time_s = float(np.nanmedian(frame.celsius[::4, ::4])) + offset, frame.time_s or 0
        if self._last:
            # The camera's drift moves patch and scene together. A bird before the patch moves it alone.
            last_offset, last_scene, last_s = self._last
            allowed = _JUMP_C + (time_s - last_s) / 3600
            if min(abs(offset - last_offset), abs(scene - last_scene)) > allowed:
                raise NoScaleError(PATCH_HIDDEN)
        self._last = offset, scene, time_s
        return replace(frame, celsius=frame.celsius + np.float32(offset), calibrated=True)

    def _window(self, frame: ThermalFrame) -> tuple[slice, slice]:
        assert frame.celsius is not None
        (left, top, width, height), size = self._reference.zone, frame.size
        if left + width > size.width or top + height > size.height:
            raise InputError(
                f"{self._place}: the --reference patch lies outside its {size.width}×{size.height} frames. "
                "Give LEFT,TOP,WIDTH,HEIGHT=°C, in pixels."
            )
        down, across = np.divide(frame.celsius.shape, size)
        first, start = int(top * down + 0.49), int(left * across + 0.49)
        return np.s_[
            first : max(round((top + height) * down), first + 1),
            start : max(round((left + width) * across), start + 1),
        ]
