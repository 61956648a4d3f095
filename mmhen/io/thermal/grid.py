"""Temperatures as a file holds them."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

_POSSIBLE_C = (-273, 3000)
"""Beyond these lie only the marks for no data, such as -9999."""


def plausible_clock(clock: datetime | None) -> datetime | None:
    """A clock that was never set stands in 1970."""
    return clock if clock and 1970 < clock.year < 2200 else None


@dataclass(frozen=True, eq=False)
class Grid:
    celsius: np.ndarray
    at_least: np.ndarray
    at_most: np.ndarray
    clock: datetime | None = None

    @classmethod
    def of(
        cls, celsius: np.ndarray, at_least: np.ndarray | None = None, clock: datetime | None = None
    ) -> "Grid":
        never = np.zeros(celsius.shape, dtype=bool)
        possible = (celsius > _POSSIBLE_C[0]) & (celsius < _POSSIBLE_C[1])
        known = np.where(possible, celsius, np.nan).astype(np.float32)
        return cls(known, never if at_least is None else at_least, never, clock)

    def transformed(self, change: Any) -> "Grid":
        """With `change`, such as a crop or a turn, applied to each array."""
        return replace(
            self, celsius=change(self.celsius), at_least=change(self.at_least), at_most=change(self.at_most)
        )
