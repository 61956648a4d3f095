"""The observed time of a recording."""

import numpy as np
import pandas as pd

from mmhen.behaviour.bouts import SLACK_S
from mmhen.structures import Detections


class ObservedSpans:
    """The unbroken spans of observation in a stream of blocks."""

    def __init__(self) -> None:
        self._spans: list[list[float]] = []

    def add(self, block: Detections) -> np.ndarray:
        """Returns the number of each frame's span."""
        last_end_s = self._spans[-1][1] if self._spans else -np.inf
        starts_span = block.times - SLACK_S > np.r_[last_end_s, block.ends[:-1]]
        numbers = len(self._spans) - 1 + np.cumsum(starts_span)
        self._spans += [[time_s, time_s] for time_s in block.times[starts_span].tolist()]
        for last in np.flatnonzero(np.r_[starts_span[1:], True]):
            self._spans[numbers[last]][1] = float(block.ends[last])
        return numbers

    @property
    def edges(self) -> np.ndarray:
        """A row for each span, with its start and end."""
        return np.array(self._spans)

    @property
    def total_s(self) -> float:
        return float(np.diff(self.edges).sum())

    def to_dataframe(self) -> pd.DataFrame:
        starts, ends = self.edges.T
        return pd.DataFrame({"start_s": starts, "end_s": ends, "duration_s": ends - starts})
