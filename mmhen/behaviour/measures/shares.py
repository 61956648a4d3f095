"""The share of the flock's time in each behaviour, over time. The report shows it with the bouts."""

import numpy as np
import pandas as pd

from mmhen.behaviour.measures.base import Measure, Tables


class TimeShares(Measure):
    def tables(self) -> Tables:
        return {
            "at_once": self._at_once(),
            "hourly": self.context.series.shares(self.context.labels, 3600),
            "daily": self.context.series.shares(self.context.labels, 86_400),
            "timeline": self._timeline(),
        }

    def _at_once(self) -> pd.DataFrame:
        context = self.context
        observed_s = context.observed.total_s
        rows = [
            (context.classes[label], count, seconds, seconds / observed_s)
            for label in context.labels
            for count, seconds in enumerate(np.trim_zeros(context.series.at_once[label], "b"))
        ]
        return pd.DataFrame(rows, columns=["behaviour", "birds_at_once", "seconds", "share_of_time"])

    def _timeline(self) -> pd.DataFrame:
        context = self.context
        steps = context.series.sums(context.step_s)
        observed_s = steps["observed_s"].to_numpy()
        parts = [
            {
                "behaviour": context.classes[label],
                "start_s": steps.index,
                "observed_s": observed_s,
                "share": steps[label].to_numpy() / observed_s / context.recording.birds,
            }
            for label in context.labels
        ]
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)
