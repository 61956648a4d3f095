"""Comparing treatments. The unit is the pen: its hens, bouts and frames are not independent."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

MEASURES = ("minutes_per_hen_per_hour", "onsets_per_hen_per_hour", "minutes_per_bout", "share")
_SUMMARY = ["treatment", "behaviour", "measure", "pens", "mean", "sd", "low", "high"]
_DIFFERENCES = ["treatment", "reference", "behaviour", "measure", "design", "difference", "low", "high", "p"]


def pen_values(budget: pd.DataFrame) -> pd.DataFrame:
    """A row a treatment, behaviour and pen, from budget rows that have a `pen` and a `treatment`."""
    hen_hours = budget["birds"] * budget["observed_s"] / 3600
    rates = ["minutes_per_hen_per_hour", "onsets_per_hen_per_hour", "share"]
    parts = budget.assign(hen_hours=hen_hours, **{rate: budget[rate] * hen_hours for rate in rates})
    groups = parts.groupby(["treatment", "behaviour", "pen"], sort=False)
    sums = groups[["hen_hours", "total_s", "bouts", *rates]].sum()
    values = sums[rates].div(sums["hen_hours"], axis=0)
    values["minutes_per_bout"] = sums["total_s"] / 60 / sums["bouts"].where(sums["bouts"] > 0)
    return values[list(MEASURES)].reset_index()


def compare_treatments(pens: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each treatment's mean over its pens, and each pair's difference, with 95% intervals by Student's t."""
    means, differences = [], []
    for behaviour, rows in pens.groupby("behaviour", sort=False):
        for measure in MEASURES:
            by_treatment = rows.set_index("pen").groupby("treatment", sort=False)[measure]
            groups = {name: values.dropna() for name, values in by_treatment}
            for name, values in groups.items():
                low, high, _ = _interval(values.mean(), values.sem(), len(values) - 1)
                low, high = np.clip([low, high], 0, 1 if measure == "share" else math.inf)
                means.append((name, behaviour, measure, len(values), values.mean(), values.std(), low, high))
            for reference, name in combinations(groups, 2):
                differences.append(
                    (name, reference, behaviour, measure, *_difference(groups[name], groups[reference]))
                )
    return pd.DataFrame(means, columns=_SUMMARY), pd.DataFrame(differences, columns=_DIFFERENCES)


def _difference(values: pd.Series, reference: pd.Series) -> tuple[str, float, float, float, float]:
    """Pens that had both treatments are compared with themselves, and separate pens by Welch's method."""
    if len(paired := (values - reference).dropna()):
        return "paired", paired.mean(), *_interval(paired.mean(), paired.sem(), len(paired) - 1)
    difference = values.mean() - reference.mean()
    variances, counts = np.array([(side.sem() ** 2, len(side)) for side in (values, reference)]).T
    if not variances.sum() > 0:
        return "separate", difference, math.nan, math.nan, math.nan
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return "separate", difference, *_interval(difference, math.sqrt(variances.sum()), freedom)


def _interval(value: float, error: float, freedom: float) -> tuple[float, float, float]:
    """Its two ends, and the two-sided p of a true value of 0."""
    if not (freedom > 0 and error > 0):
        return math.nan, math.nan, math.nan
    reach = float(special.stdtrit(freedom, 0.975)) * error
    return value - reach, value + reach, 2 * float(special.stdtr(freedom, -abs(value) / error))
