"""From a colour back to its place on the bar."""

import cv2
import numpy as np

SATURATED = 0.015
"""Within this share of an end of the bar, compression hides whether a colour is the end itself."""

PALETTES = {
    "white-hot": None,
    "black-hot": None,
    "inferno": cv2.COLORMAP_INFERNO,
    "magma": cv2.COLORMAP_MAGMA,
    "plasma": cv2.COLORMAP_PLASMA,
    "hot": cv2.COLORMAP_HOT,
    "jet": cv2.COLORMAP_JET,
    "turbo": cv2.COLORMAP_TURBO,
}
"""Those that are the same everywhere. Each maker has an iron and a rainbow of its own."""

_STEPS = 256
_CHROMA_WEIGHT = 0.4
"""JPEG and H.264 keep brightness far better than hue."""
_NEAR = 14
_FAR = 36
"""How far compression moves a colour, in levels of brightness: in even parts, and in fine detail."""
_AMBIGUOUS = _FAR
_STROKE = 0.35
"""Writing differs from the pixels beside it by this share of the bar or more."""
_NOT_YET = -1


def _weighted(ycc: np.ndarray) -> np.ndarray:
    return ycc.astype(np.float32) * np.array([1, _CHROMA_WEIGHT, _CHROMA_WEIGHT], dtype=np.float32)


class Palette:
    """A level is 0 at the cold end and 1 at the hot end. Each colour is matched once, when first seen."""

    def __init__(self, colours: np.ndarray) -> None:
        """`colours` is (n, 3) RGB, from cold to hot."""
        self.colours = colours.astype(np.float32)
        # Reflecting through the ends smooths the noise and leaves the ends where they are.
        padded = np.pad(self.colours, ((2, 2), (0, 0)), "reflect", reflect_type="odd")
        smooth = cv2.blur(padded, (1, 3))[2:-2]
        places = np.linspace(0, len(smooth) - 1, _STEPS)
        path = np.column_stack([np.interp(places, np.arange(len(smooth)), channel) for channel in smooth.T])
        ycc = cv2.cvtColor(path[None].astype(np.float32) / 255, cv2.COLOR_RGB2YCrCb)[0] * 255
        self._path = _weighted(ycc)
        self._table = np.full(256 * 64 * 64, _NOT_YET, dtype=np.int32)

    def distance(self, other: "Palette") -> float:
        """The mean difference between the two, in levels of brightness."""
        return float(np.linalg.norm(self._path - other._path, axis=1).mean())

    def levels(self, pixels: np.ndarray) -> np.ndarray:
        """float32; NaN for a colour that is not on the bar or stands twice on it, and for writing."""
        ycc = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
        luma, red, blue = (np.asarray(channel, np.uint8) for channel in cv2.split(ycc))
        keys = luma.astype(np.int32) << 12 | (red >> 2).astype(np.int32) << 6 | blue >> 2
        matches = self._table.take(keys)
        if len(new := np.unique(keys[matches == _NOT_YET])):
            for part in np.array_split(new, len(new) // 8192 + 1):
                colours = np.column_stack([part >> 12, (part >> 6 & 63) * 4 + 1.5, (part & 63) * 4 + 1.5])
                self._table[part] = self._match(_weighted(colours))
            matches = self._table.take(keys)
        steps = (matches >> 8).astype(np.uint8)
        misses = matches.astype(np.uint8)

        # Hue is stored at half size, so where it changes quickly, as on a head, it strays from the bar.
        changes = cv2.max(*(_local_range(channel, 5) for channel in (red, blue)))
        off_bar = misses > np.minimum(changes // 4, _FAR - _NEAR - 1) + _NEAR
        stroke = _strokes(pixels) & (_local_range(steps, 3) > _STROKE * _STEPS)
        unknown = off_bar | cv2.dilate((stroke | (misses > _FAR)).view(np.uint8), np.ones((3, 3))).view(bool)
        levels = steps * np.float32(1 / (_STEPS - 1))
        levels[unknown] = np.nan
        return levels

    def _match(self, colours: np.ndarray) -> np.ndarray:
        """The nearest step in the high byte, and the distance from it in the low one."""
        squares = (colours**2).sum(axis=1)[:, None] - 2 * colours @ self._path.T + (self._path**2).sum(axis=1)
        distances = np.sqrt(np.maximum(squares, 0))
        best = distances.argmin(axis=1)
        least = distances.min(axis=1)
        as_good = distances <= least[:, None] + 1
        first = as_good.argmax(axis=1)
        last = _STEPS - 1 - as_good[:, ::-1].argmax(axis=1)
        # Cameras paint what is hotter than the bar in a whiter white. It must not pass for unknown.
        least[(best >= (1 - SATURATED) * _STEPS) & (colours[:, 0] >= self._path[-1, 0])] /= 3
        ambiguous = (last - first > 0.2 * _STEPS) & (least < _FAR)
        return best << 8 | np.where(ambiguous, _AMBIGUOUS, least.clip(0, 254)).astype(np.int32)


def named_palette(name: str) -> Palette:
    ramp = np.arange(_STEPS, dtype=np.uint8)[:: -1 if name == "black-hot" else 1, None].copy()
    code = PALETTES[name]
    return Palette(ramp.repeat(3, axis=1) if code is None else cv2.applyColorMap(ramp, code)[:, 0, ::-1])


def _strokes(pixels: np.ndarray) -> np.ndarray:
    """Text and cross-hairs are white or black, which many bars hold too. But they are thinner than a head."""
    red, green, blue = cv2.split(pixels)
    square = np.ones((5, 5), np.uint8)
    white = cv2.min(cv2.min(red, green), blue)
    black = cv2.bitwise_not(cv2.max(cv2.max(red, green), blue))
    thin = [cv2.morphologyEx(ink, cv2.MORPH_TOPHAT, square) > 70 for ink in (white, black)]
    return (thin[0] & (white > 170)) | (thin[1] & (black > 215))


def _local_range(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
