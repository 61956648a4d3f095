"""The scores of one model on one test set, and their JSON form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mmhen.evaluation import intervals
from mmhen.evaluation.coco import COCO_METRICS
from mmhen.evaluation.count_bias import COUNT_BIAS, describe_count_bias
from mmhen.evaluation.intervals import Estimate, Resampling, Samples
from mmhen.evaluation.matching import KINDS, SCORE_FLOOR, Kind
from mmhen.evaluation.preening import PREENING_METRICS
from mmhen.evaluation.score_file import FORMAT

VERSION = 2
METRICS = (*(f"{kind}_{name}" for kind in KINDS for name in COCO_METRICS), *PREENING_METRICS)
"""Every metric's name: `bbox_AP` to `segm_ARL`, `MIoU`, `precision`, ..., `F1`, `AP11`."""

MetricKey = tuple[str, str | None]
"""A metric, and a class or None for all classes."""


class DetectionCounts(NamedTuple):
    hits: float
    false_alarms: float | None
    misses: float
    true_negatives: float | None


@dataclass(frozen=True, eq=False)
class Scores:
    """One model on one test set. With several seeds, every figure is their mean."""

    classes: tuple[str, ...]
    images: int
    labelled: tuple[int, ...]
    """The birds of each class that count."""
    flock: int | None
    max_detections: int
    matched_on: Kind
    """What the preening metrics and the confusion matrix compare: masks wherever there are any."""
    resampling: Resampling
    thresholds: tuple[float, ...]
    """One for each seed."""
    ms_per_image: float | None
    samples: dict[MetricKey, Samples]
    tally: DetectionCounts
    confusion: np.ndarray
    """Rows are labelled classes, then "no bird"; columns are detected classes, then "missed"."""
    curves: np.ndarray
    """(classes, 101): precision at recall 0, 0.01, ..., 1 and an IoU above 0.5."""
    notes: tuple[str, ...]
    timed_on: tuple[str, ...] = ()
    """The machines on which `ms_per_image` was taken."""
    partial_labels: bool = False
    """Only some birds have a label, so whatever counts false alarms is None or NaN."""

    @property
    def seeds(self) -> int:
        return len(self.thresholds)

    @property
    def threshold(self) -> float:
        return float(np.mean(self.thresholds))

    def estimate(self, metric: str, class_name: str | None = None) -> Estimate:
        """One of `METRICS` with its 95% interval, for one class or for all."""
        if metric not in METRICS:
            raise KeyError(f"{metric!r} is none of {METRICS}")
        samples = self.samples.get((metric, class_name))
        return Estimate() if samples is None else intervals.estimate(samples)

    def count_bias(self, class_name: str | None = None) -> Estimate:
        """The relative error of the count at the threshold: -0.06 is 94 birds counted for 100 labelled."""
        samples = self.samples.get((COUNT_BIAS, class_name))
        return Estimate() if samples is None else intervals.relative_error(samples)

    def describe_count(self, class_name: str | None = None) -> str | None:
        """`count_bias` as a sentence."""
        labelled = sum(self.labelled) if class_name is None else self.labelled[self.classes.index(class_name)]
        return describe_count_bias(self.count_bias(class_name), labelled)

    def difference(self, baseline: "Scores", metric: str, class_name: str | None = None) -> Estimate:
        """This model minus the baseline, paired. None between a figure of masks and one of boxes."""
        key = (metric, class_name)
        comparable = metric not in PREENING_METRICS or self.matched_on == baseline.matched_on
        if not comparable or key not in self.samples or key not in baseline.samples:
            return Estimate()
        return intervals.difference(self.samples[key], baseline.samples[key])

    def with_notes(self, *notes: str) -> "Scores":
        return replace(self, notes=(*self.notes, *notes))

    def to_json(self) -> dict[str, Any]:
        """Fractions, with None for what cannot be computed. docs/formats.md describes the keys."""
        return {
            "format": FORMAT,
            "version": VERSION,
            **self._metrics_to_json(None),
            "ms_per_image": self.ms_per_image,
            "timed_on": list(self.timed_on),
            "threshold": self.threshold,
            "counts": self.tally._asdict(),
            "classes": {
                name: {"labelled": birds, **self._metrics_to_json(name)}
                for name, birds in zip(self.classes, self.labelled, strict=True)
            },
            "confusion": {
                "labelled": [*self.classes, "no bird"],
                "detected": [*self.classes, "missed"],
                "counts": np.where(np.isnan(self.confusion), np.array(None), self.confusion).tolist(),
            },
            "images": self.images,
            "partial_labels": self.partial_labels,
            "birds": self.flock,
            "seeds": self.seeds,
            "score_floor": SCORE_FLOOR,
            "max_detections": self.max_detections,
            "matched_on": self.matched_on,
            "bootstrap": {"over": self.resampling.over, "count": self.resampling.count},
            "notes": [self.resampling.describe(), *self.notes],
        }

    def _metrics_to_json(self, class_name: str | None) -> dict[str, Any]:
        found = {metric: self.estimate(metric, class_name) for metric in METRICS}
        figures = _nested({metric: one.value for metric, one in found.items()})
        figures["intervals"] = _nested(
            {metric: None if one.low is None else [one.low, one.high] for metric, one in found.items()}
        )
        bias = self.count_bias(class_name)
        figures[COUNT_BIAS] = bias.value
        figures["intervals"][COUNT_BIAS] = None if bias.low is None else [bias.low, bias.high]
        figures["count_in_words"] = self.describe_count(class_name)
        if self.seeds > 1:
            figures["seed_sd"] = _nested({metric: one.seed_sd for metric, one in found.items()})
        return figures


def _nested(flat: dict[str, Any]) -> dict[str, Any]:
    coco: dict[str, Any] = {kind: {name: flat[f"{kind}_{name}"] for name in COCO_METRICS} for kind in KINDS}
    return {**coco, **{name: flat[name] for name in PREENING_METRICS}}


def merge_seeds(seeds: Sequence[Scores]) -> Scores:
    """One row from runs that differ only in their seed and were scored on one test set."""
    first = seeds[0]
    if len(seeds) == 1:
        return first
    samples = {
        key: Samples(
            np.vstack([seed.samples[key].values for seed in seeds]),
            np.mean([seed.samples[key].cases for seed in seeds], axis=0),
            one.is_share,
            max(seed.samples[key].step for seed in seeds),
        )
        for key, one in first.samples.items()
        if all(key in seed.samples for seed in seeds)
    }
    tallies = [_mean(counts) for counts in zip(*(seed.tally for seed in seeds), strict=True)]
    return replace(
        first,
        thresholds=tuple(threshold for seed in seeds for threshold in seed.thresholds),
        ms_per_image=_mean([seed.ms_per_image for seed in seeds]),
        samples=samples,
        tally=DetectionCounts._make(tallies),
        confusion=np.mean([seed.confusion for seed in seeds], axis=0),
        curves=np.mean([seed.curves for seed in seeds], axis=0),
        notes=tuple(dict.fromkeys(note for seed in seeds for note in seed.notes)),
        timed_on=tuple(dict.fromkeys(machine for seed in seeds for machine in seed.timed_on)),
    )


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None
