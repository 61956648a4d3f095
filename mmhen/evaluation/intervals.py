"""95% intervals by bootstrap.

With few groups, the percentiles of a bootstrap are too narrow. So the bootstrap gives only the standard
error. That is corrected for the number of groups and multiplied by Student's t, and a single figure's
interval takes Wilson's form, which stays within 0 to 1.
`tools/benchmarks/interval_coverage.py` checks the result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from mmhen.structures import LabelledImage

RESAMPLES = 500
MIN_GROUPS = 5


class Estimate(NamedTuple):
    """A figure and its 95% interval. None is what cannot be computed."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    seed_sd: float | None = None
    """The standard deviation between seeds, where there are several."""

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


@dataclass(frozen=True, eq=False)
class Resampling:
    """The same images always get the same resamples, which is what pairs the differences between models."""

    over: str
    """What is drawn: "groups", "original images" (with all their tiles or copies) or "images"."""
    groups: int
    units: np.ndarray
    """For each image, the index of what it is drawn with."""

    @classmethod
    def of(cls, images: Sequence[LabelledImage]) -> "Resampling":
        groups = len({image.group for image in images} - {None})
        originals = [image.original or image.name for image in images]
        grouped = [
            f"{image.group}/" if image.group is not None else original
            for image, original in zip(images, originals, strict=True)
        ]
        if groups and len(set(grouped)) >= MIN_GROUPS:
            over = "groups"
            keys = grouped
        elif MIN_GROUPS <= len(set(originals)) < len(images):
            over = "original images"
            keys = originals
        else:
            over = "images"
            keys = [image.name for image in images]
        return cls(over, groups, np.unique(keys, return_inverse=True)[1])

    @property
    def count(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    def weights(self, resamples: int = RESAMPLES) -> np.ndarray:
        """(1 + resamples, images): how often each image is drawn. The first row is the test set itself."""
        draws = np.random.default_rng(0).multinomial(self.count, [1 / self.count] * self.count, resamples)
        return np.vstack([np.ones(self.count), draws])[:, self.units]

    def describe(self) -> str:
        start = f"The 95% intervals come from a bootstrap over {self.count} {self.over}"
        if self.over == "groups":
            return f"{start}."
        has = {0: "names no groups", 1: "has only 1 group"}.get(self.groups, f"has only {self.groups} groups")
        return (
            f"{start}, because this split {has} (cages, days or videos) and {MIN_GROUPS} are needed. So the "
            "scores and their intervals apply to the cages and days in these images only."
        )


@dataclass(frozen=True, eq=False)
class Samples:
    """One metric on the test set and on its resamples."""

    values: np.ndarray
    """(seeds, 1 + resamples)"""
    cases: np.ndarray
    """How many birds or detections of each group or image it rests on."""
    is_share: bool = False
    """It is the share of those cases that went well, as recall is."""
    step: float = 0
    """A step that the figure may take on other data, though perhaps in no resample. It widens intervals."""


class _Variance(NamedTuple):
    value: float
    degrees_of_freedom: float


def estimate(samples: Samples) -> Estimate:
    """The mean over seeds. Its interval allows for the test set and, with several seeds, for training."""
    return _estimate(samples, _wilson_limits)


def relative_error(samples: Samples) -> Estimate:
    """For the relative error of a count, which may be anything from -1 up."""
    return _estimate(samples, _count_limits)


def _estimate(
    samples: Samples, limits: Callable[[Samples, float, float, float], tuple[float, float]]
) -> Estimate:
    per_seed = samples.values[:, 0]
    if np.isnan(per_seed).any():
        return Estimate()
    value = float(per_seed.mean())
    seed_sd = float(per_seed.std(ddof=1)) if len(per_seed) > 1 else None
    sampling = _sampling_variance(samples.values.mean(axis=0), samples.cases)
    if sampling is None:
        return Estimate(value, seed_sd=seed_sd)
    variance, t = _combine([sampling, *_seed_variance(per_seed)], samples.step)
    low, high = limits(samples, value, variance, t)
    return Estimate(value, low, high, seed_sd)


def _wilson_limits(samples: Samples, value: float, variance: float, t: float) -> tuple[float, float]:
    # Wilson's interval, for as many independent cases as would give this variance. Without a single miss
    # the bootstrap sees no variance, and a share is never more certain than its count of cases allows.
    case_variance = value * (1 - value)
    cases = float(samples.cases.sum())
    effective_cases = case_variance / variance if min(case_variance, variance) > 1e-12 else cases
    t2_over_n = t**2 / (min(effective_cases, cases) if samples.is_share else effective_cases)
    centre = value + t2_over_n / 2
    half_width = np.sqrt(t2_over_n * max(case_variance, 0) + t2_over_n**2 / 4)
    low, high = np.clip(np.array([centre - half_width, centre + half_width]) / (1 + t2_over_n), 0, 1).tolist()
    return min(low, value), max(high, value)


def _count_limits(samples: Samples, value: float, variance: float, t: float) -> tuple[float, float]:
    # A few frames may all be off alike by chance. Their errors are never surer than a Poisson count.
    birds = float(samples.cases.sum())
    half_width = max(t * variance**0.5, 1.96 * (abs(value) * birds + 1) ** 0.5 / birds)
    return max(value - half_width, -1.0), value + half_width


def difference(samples: Samples, baseline: Samples) -> Estimate:
    """`samples` minus `baseline`, resample by resample. Both must come from one test set."""
    differences = samples.values.mean(axis=0) - baseline.values.mean(axis=0)
    value = float(differences[0])
    if np.isnan(value):
        return Estimate()
    sampling = _sampling_variance(differences, samples.cases + baseline.cases)
    if sampling is None:
        return Estimate(value)
    seeds = [*_seed_variance(samples.values[:, 0]), *_seed_variance(baseline.values[:, 0])]
    variance, t = _combine(
        [sampling, *seeds], float(np.hypot(samples.step, baseline.step)) if differences.any() else 0
    )
    half_width = t * variance**0.5
    return Estimate(value, max(value - half_width, -1.0), min(value + half_width, 1.0))


def _sampling_variance(values: np.ndarray, cases: np.ndarray) -> _Variance | None:
    """None if all the cases lie in one group or image."""
    resampled = values[1:][np.isfinite(values[1:])]
    if np.count_nonzero(cases) < 2 or len(resampled) < 2:
        return None
    # Kish's count: groups of unequal size count as fewer equal ones.
    groups = max(float(cases.sum() ** 2 / (cases**2).sum()), 2)
    return _Variance(float(resampled.var(ddof=1)) * groups / (groups - 1), groups - 1)


def _seed_variance(per_seed: np.ndarray) -> list[_Variance]:
    seeds = len(per_seed)
    return [_Variance(float(per_seed.var(ddof=1)) / seeds, seeds - 1)] if seeds > 1 else []


def _combine(parts: list[_Variance], step: float) -> tuple[float, float]:
    """The summed variance, and Student's t at Welch and Satterthwaite's degrees of freedom."""
    total = sum(part.value for part in parts)
    degrees_of_freedom = (
        1 / sum((part.value / total) ** 2 / part.degrees_of_freedom for part in parts)
        if total
        else parts[0].degrees_of_freedom
    )
    t = float(stdtrit(degrees_of_freedom, 0.975))
    return total + (step / t) ** 2, t
