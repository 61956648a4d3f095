"""The two numbers at the ends of a colour bar."""

import re
import unicodedata
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmhen.imaging.colour_bar import ColourBar
from mmhen.imaging.zones import Zone
from mmhen.io.thermal.ocr import Text, read_line

# A speck may lie before a label. Before a single digit it could be a minus sign, and is not passed over.
_LABEL = re.compile(
    r"(?:[•·](?=\d\d))?(-?(?:0|[1-9]\d{0,2}))(?:[.,](\d\d?))?[°'`o]{0,2}([CFK]?)", re.IGNORECASE
)
_UNIT = re.compile(r"(?:^|\d)[°o]{1,2}([CF])$")
_MIN_CONFIDENCE = 0.9
_CACHE_SIZE = 64


class Number(NamedTuple):
    value: float
    decimals: int
    unit: str | None


def _normalise(words: str) -> str:
    return "".join(unicodedata.normalize("NFKC", words).split()).replace("−", "-").replace("–", "-")


def parse_label(words: str) -> Number | None:
    if not (parts := _LABEL.fullmatch(_normalise(words))):
        return None
    whole, fraction, unit = parts.groups("")
    return Number(float(f"{whole}.{fraction}"), len(fraction), unit.upper() or None)


def units_shown(texts: Sequence[Text]) -> set[str]:
    """Many cameras show the unit once, in a corner or after a spot's temperature."""
    return {found[1] for text in texts if (found := _UNIT.search(_normalise(text.words)))}


def labels_of(bar: ColourBar, texts: Sequence[Text]) -> tuple[Text | None, Text | None]:
    """The numbers at the cold and at the hot end, each beside that end or beyond it."""
    left, top, width, height = bar.zone
    if bar.upright:
        ends = Zone(left, top + height, width, 0), Zone(left, top, width, 0)
    else:
        ends = Zone(left, top, 0, height), Zone(left + width, top, 0, height)
    numbers = [text for text in texts if parse_label(text.words)]
    cold, hot = (_label_at(end, numbers) for end in ends)
    return (None, None) if cold is hot else (cold, hot)


def _label_at(end: Zone, numbers: Sequence[Text]) -> Text | None:
    nearest = min(numbers, key=lambda text: _gap(text.zone, end), default=None)
    return nearest if nearest and _gap(nearest.zone, end) <= 1.2 * nearest.zone.height else None


def _gap(one: Zone, other: Zone) -> float:
    across = max(one.left - other.left - other.width, other.left - one.left - one.width, 0)
    down = max(one.top - other.top - other.height, other.top - one.top - one.height, 0)
    return float(np.hypot(across, down))


class CachedReading(NamedTuple):
    grey: np.ndarray
    tolerance: float
    """A crop that differs from `grey` by no more than this, in any pixel, shows the same number."""
    number: Number


class LabelState(NamedTuple):
    zone: Zone
    cache: tuple[CachedReading, ...]


class Label:
    """One label's place. It is read again only when its pixels are unlike any that were read lately."""

    def __init__(self, zone: Zone, cache: Sequence[CachedReading] = ()) -> None:
        self.zone = zone
        self._cache = deque(cache, maxlen=_CACHE_SIZE)

    def state(self) -> LabelState:
        return LabelState(self.zone, tuple(self._cache))

    @classmethod
    def beside(cls, found: Zone, bar: Zone) -> "Label":
        """The label whose text was found at `found`."""
        # Room for a further digit or a sign, but none of the bar, which would pass for a 1.
        left = max(found.left - found.height * 2 // 3, 0)
        right = found.left + found.width + found.height // 2
        top = max(found.top, 0)
        bottom = found.top + found.height
        if min(bottom, bar.top + bar.height) - max(top, bar.top) > min(found.height, bar.height) / 3:
            if found.left + found.width / 2 < bar.left:
                right = min(right, bar.left - 1)
            else:
                left = max(left, bar.left + bar.width + 1)
        return cls(Zone(left, top, right - left, bottom - top))

    def read(self, pixels: np.ndarray) -> Number | None:
        """None unless two readings, in colour and stretched in grey, are sure and agree."""
        left, top, width, height = self.zone
        crop = np.ascontiguousarray(pixels[top : top + height, left : left + width])
        grey: np.ndarray = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
        for earlier, tolerance, number in self._cache:
            if cv2.norm(grey, earlier, cv2.NORM_INF) <= tolerance:
                return number
        wider = cv2.resize(
            grey, (round(48 * 1.25 * grey.shape[1] / len(grey)), 48), interpolation=cv2.INTER_CUBIC
        )
        numbers = []
        for view in (crop, cv2.cvtColor(wider, cv2.COLOR_GRAY2RGB)):
            words, score = read_line(view)
            if score < _MIN_CONFIDENCE or not (parsed := parse_label(words)):
                return None
            numbers.append(parsed)
        if numbers[0][:2] != numbers[1][:2]:
            return None
        if numbers[0].value < 0:
            # A true sign is in the digits' ink. A coloured streak is gone from the weakest channel.
            inked = parse_label(read_line(crop.min(axis=2, keepdims=True).repeat(3, axis=2))[0])
            if not inked or inked.value != numbers[0].value:
                return None
        # A changed digit turns some pixel from the text's brightness to the ground's.
        contrast = float(np.abs(grey - np.median(grey)).max())
        self._cache.appendleft(CachedReading(grey, contrast / 5, numbers[0]))
        return numbers[0]

    def clear_cache(self) -> None:
        self._cache.clear()
