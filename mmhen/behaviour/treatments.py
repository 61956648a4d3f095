"""Comparing treatments. The unit is the pen: its hens, bouts and frames are not independent."""

import math
import warnings
from itertools import combinations

import numpy as np
import pandas as pd

COMPARED_COLUMNS = ("minutes_per_hen_per_hour", "onsets_per_hen_per_hour", "minutes_per_bout", "share")
_SUMMARY = ["treatment", "behaviour", "measure", "pens", "mean", "sd", "low", "high"]
_DIFFERENCES = ["treatment", "reference", "behaviour", "measure", "design", "difference", "low", "high", "p"]
_NO_TEST = (math.nan, math.nan, math.nan)


def pen_values(budget: pd.DataFrame) -> pd.DataFrame:
    """A row for each treatment, behaviour and pen, from budget rows that have a `pen` and a `treatment`."""
    flock_hours = budget["birds"] * budget["observed_s"] / 3600
    hen_hours = budget.get("denominator_birds", budget["birds"]) * budget["observed_s"] / 3600
    bouts = budget.get("counted_bouts", budget["bouts"])
    # Each value is a ratio of sums over the pen's recordings. An unknown figure is in neither sum.
    ratios = {
        rate: (budget[rate] * hen_hours, hen_hours) for rate in COMPARED_COLUMNS if rate != "minutes_per_bout"
    }
    ratios["minutes_per_bout"] = (budget["total_s"] / 60, bouts)
    ratios["visible_share"] = (budget.get("visible_share", math.nan) * flock_hours, flock_hours)
    keys = [budget[name] for name in ("treatment", "behaviour", "pen")]
    values = {}
    for name in (*COMPARED_COLUMNS, "visible_share"):
        pairs = pd.concat(ratios[name], axis=1, keys=["above", "below"])
        sums = pairs.where(pairs.notna().all(axis=1), 0, axis=0).groupby(keys, sort=False).sum()
        values[name] = sums["above"] / sums["below"].where(sums["below"] > 1e-9)
    return pd.DataFrame(values).reset_index()


def compare_treatments(pens: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each treatment's mean over its pens, and each pair's difference, with 95% intervals by Student's t."""
    means = []
    differences = []
    for behaviour, rows in pens.groupby("behaviour", sort=False):
        for measure in COMPARED_COLUMNS:
            by_treatment = rows.set_index("pen").groupby("treatment", sort=False)[measure]
            groups = {name: values.dropna() for name, values in by_treatment}
            for name, values in groups.items():
                low, high, _ = _t_test("ttest_1samp", values, 0) if values.sem() > 0 else _NO_TEST
                low, high = np.clip([low, high], 0, 1 if measure == "share" else math.inf)
                means.append((name, behaviour, measure, len(values), values.mean(), values.std(), low, high))
            for reference, name in combinations(groups, 2):
                differences.append(
                    (name, reference, behaviour, measure, *_difference(groups[name], groups[reference]))
                )
    return pd.DataFrame(means, columns=_SUMMARY), pd.DataFrame(differences, columns=_DIFFERENCES)


def _difference(values: pd.Series, reference: pd.Series) -> tuple[str, float, float, float, float]:
    """Pens that had both treatments are compared with themselves, and separate pens by Welch's method."""
    if len(changes := (values - reference).dropna()):
        if not changes.sem() > 0:
            return "paired", changes.mean(), *_NO_TEST
        return (
            "paired",
            changes.mean(),
            *_t_test("ttest_rel", values[changes.index], reference[changes.index]),
        )
    difference = values.mean() - reference.mean()
    # The standard error of a single pen is NaN.
    if not values.sem() + reference.sem() > 0:
        return "separate", difference, *_NO_TEST
    return "separate", difference, *_t_test("ttest_ind", values, reference, equal_var=False)


def _t_test(
    name: str, values: pd.Series, other: pd.Series | float, **options: bool
) -> tuple[float, float, float]:
    """The ends of the 95% interval and the two-sided p, by the test of this name in scipy.stats."""
    # It is imported here, since that takes half a second.
    from scipy import stats

    with warnings.catch_warnings():
        # SciPy warns if all pens of one treatment have the same value.
        warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
        result = getattr(stats, name)(values, other, **options)
        low, high = result.confidence_interval()
    return float(low), float(high), float(result.pvalue)
