"""Temperatures as a file holds them."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np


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
        known = np.where(np.isfinite(celsius), celsius, np.nan).astype(np.float32)
        return cls(known, never if at_least is None else at_least, never, clock)

    def changed(self, change: Any) -> "Grid":
        """With `change`, such as a crop or a turn, applied to each array."""
        return replace(
            self, celsius=change(self.celsius), at_least=change(self.at_least), at_most=change(self.at_most)
        )
