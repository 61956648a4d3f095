"""How often mmhen's 95% intervals hold the truth, in simulation.

A population of pens, some harder than others, is scored whole for two models: that is the truth. Test sets
are drawn from it again and again, and scored as `mmhen score` and `mmhen compare` do.

    python tools/benchmarks/interval_coverage.py --trials 400
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mmhen.cli.console import print_table
from mmhen.evaluation.intervals import RESAMPLES, Resampling, Samples, difference, estimate
from mmhen.evaluation.matching import Matches, match_images, measure_overlaps
from mmhen.evaluation.scorer import resample_metrics
from mmhen.structures import Instances, LabelledImage, LabelSet

FLOCK = 30
THRESHOLD = 0.4
SIZE = (100, 6000)
METRICS = ("segm_AP", "segm_AP50", "MIoU", "precision", "recall", "specificity", "accuracy", "F1", "AP11")
SCENARIOS = {
    "5 groups of 6 images": (5, 6, 6),
    "5 groups of 2 to 12 images": (5, 2, 12),
    "10 groups of 2 to 12 images": (10, 2, 12),
    "20 groups of 3 images": (20, 3, 3),
    "24 unrelated images": (24, 1, 1),
    "2 groups of 12, so over images": (2, 12, 12),
}


@dataclass(frozen=True)
class Population:
    """Two models' detections in `groups` pens of `images` images each. Boxes stand in for masks."""

    groups: int
    images: int
    models: list[Matches]

    @classmethod
    def simulate(cls, groups: int, images: int, rng: np.random.Generator) -> "Population":
        labelled = []
        found = [{}, {}]
        for group in range(groups):
            # A pen's difficulty is mostly, but not wholly, the same for both models.
            skills = np.array([1.6, 2.1]) + rng.normal(0, 0.6) + rng.normal(0, 0.25, 2)
            for image in range(images):
                lefts = 100.0 * np.arange(min(rng.poisson(7), FLOCK))
                ease = rng.normal(0, 0.8, len(lefts))
                name = f"{group}/{image}"
                labelled.append(LabelledImage(name, _birds(lefts)))
                for skill, results in zip(skills, found, strict=True):
                    results[name] = _detect(lefts, skill, ease, rng)
        truth = LabelSet(("hen",), tuple(labelled))
        return cls(groups, images, [match_images(measure_overlaps(truth, one, "bbox"), 1) for one in found])

    def score(self, images: np.ndarray, units: np.ndarray, weights: np.ndarray) -> list[dict[str, Samples]]:
        scored = [
            resample_metrics(
                {"segm": _select_images(model, images)}, ["hen"], units, weights, THRESHOLD, FLOCK, 100
            )
            for model in self.models
        ]
        return [{metric: samples[metric, None] for metric in METRICS} for samples in scored]


def _birds(lefts: np.ndarray, scores: np.ndarray | float = 1.0) -> Instances:
    boxes = lefts[:, None] * [1, 0, 1, 0] + [0, 0, 30, 30]
    return Instances.of(SIZE, np.zeros(len(lefts)), boxes=boxes, scores=scores)


def _detect(lefts: np.ndarray, skill: float, ease: np.ndarray, rng: np.random.Generator) -> Instances:
    clarity = skill + ease
    seen = rng.random(len(lefts)) < expit(clarity + 1)
    errors = np.abs(rng.normal(0, 5 * np.exp(-0.25 * clarity)))
    false = 100.0 * (FLOCK + np.arange(rng.poisson(5 * np.exp(-0.4 * skill))))
    logits = np.append(rng.normal(clarity, 1)[seen], rng.normal(-0.8, 1.2, len(false)))
    return _birds(np.append((lefts + errors)[seen], false), expit(logits))


def _select_images(matches: Matches, images: np.ndarray) -> Matches:
    places = np.full(len(matches.ignored_birds), -1)
    places[images] = np.arange(len(images))
    rows = np.flatnonzero(places[matches.images] >= 0)
    return Matches(
        places[matches.images[rows]],
        matches.labels[rows],
        matches.scores[rows],
        matches.ranks[rows],
        matches.outcomes[:, :, rows],
        matches.ious[rows],
        matches.birds[:, :, images],
        matches.ignored_birds[images],
    )


def coverage(
    population: Population, scenario: str, trials: int, rng: np.random.Generator, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """For each of `METRICS`, the share of intervals that held the truth, by kind of interval."""
    everything = np.arange(population.groups * population.images)
    truths = [
        {metric: samples.values[0, 0] for metric, samples in model.items()}
        for model in population.score(everything, everything, np.ones((1, len(everything))))
    ]
    groups, fewest, most = SCENARIOS[scenario]
    covered = defaultdict(list)
    for _ in range(trials):
        sizes = rng.integers(fewest, most + 1, groups)
        pens = rng.choice(population.groups, groups, replace=False)
        images = [
            pen * population.images + rng.permutation(population.images)[:n]
            for pen, n in zip(pens, sizes, strict=True)
        ]
        names = [
            LabelledImage(str(i), _birds(np.zeros(0)), group=str(i // population.images))
            for i in np.concatenate(images)
        ]
        resampling = Resampling.of(names)
        first, second = population.score(
            np.concatenate(images), resampling.units, resampling.weights(resamples)
        )
        for metric in METRICS:
            truth = truths[0][metric]
            true_difference = truths[1][metric] - truths[0][metric]
            cases = {
                "single": (truth, estimate(first[metric])[1:3]),
                "paired": (true_difference, difference(second[metric], first[metric])[1:3]),
                "percentile": (truth, np.nanpercentile(first[metric].values[0, 1:], [2.5, 97.5])),
            }
            for kind, (value, (low, high)) in cases.items():
                covered[kind].append(low <= value <= high)
    return {kind: np.reshape(hits, (trials, -1)).mean(axis=0) for kind, hits in covered.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resamples", type=int, default=RESAMPLES)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    population = Population.simulate(500, 12, rng)
    for scenario in SCENARIOS:
        shares = coverage(population, scenario, options.trials, rng, options.resamples)
        rows = [[kind, *(f"{100 * s:.1f}" for s in (*row, row.mean()))] for kind, row in shares.items()]
        print_table(
            ["Interval", *METRICS, "mean"], rows, f"{scenario}: % of {options.trials} that held the truth"
        )


if __name__ == "__main__":
    main()
