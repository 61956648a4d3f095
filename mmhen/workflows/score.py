"""`mmhen score`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from mmhen.errors import InputError
from mmhen.evaluation import scorer
from mmhen.evaluation.matching import SCORE_FLOOR
from mmhen.evaluation.scores import Scores
from mmhen.evaluation.threshold import choose_threshold
from mmhen.io.labels.dataset import read_split
from mmhen.io.model.exported import is_exported
from mmhen.io.results import read_results
from mmhen.jobs.run import is_run
from mmhen.structures import SPLITS, Instances, LabelSet

RESULTS_THRESHOLD = 0.25
"""For results whose threshold nobody gave. It is the one that Ultralytics predicts with."""


def score(
    results: Path | str,
    data: Path | str,
    *,
    split: str = "test",
    threshold: float | None = None,
    birds: int | None = None,
    names: Path | str | None = None,
) -> Scores:
    """Score any model's exported results, or a second person's labels, against a prepared data set.

    `threshold` is the model's own. Without it, the validation split gets the one of best F1, and the others
    0.25: it is never chosen on test data. `birds` is the flock size. `names` is a `data.yaml` that says what
    bare class numbers mean.
    """
    if is_model(Path(results)):
        raise InputError(f"{results}: is a model, not its results. Score it with mmhen test.")
    truth = read_labelled_split(Path(data), split)
    predictions = read_results(Path(results), truth, Path(names) if names else None)
    return score_results(truth, predictions, split, threshold, birds)


def is_model(path: Path) -> bool:
    return is_run(path) or path.suffix == ".pth" or is_exported(path)


def read_labelled_split(data: Path, split: str) -> LabelSet:
    if split not in SPLITS:
        raise InputError(f"--split {split}: choose from {', '.join(SPLITS)}.")
    truth = read_split(data, split)
    if not truth.images:
        raise InputError(f"{data}: has no {split} images. Label more, and run mmhen prepare again.")
    return truth


def score_results(
    truth: LabelSet,
    predictions: Mapping[str, Instances],
    split: str,
    threshold: float | None,
    birds: int | None,
) -> Scores:
    """Score results that come without a threshold of their own, and note what is odd about their scores."""
    confidences = np.concatenate([found.scores for found in predictions.values()])
    notes = list(_notes_on(confidences))
    if threshold is None and len(np.unique(confidences)) < 2:
        threshold = float(confidences.min(initial=RESULTS_THRESHOLD))
    elif threshold is None and split == "val":
        threshold = choose_threshold(truth, predictions)
        notes.append(
            f"The best F1 on these validation images is at --threshold {threshold:.3g}. Use it for test."
        )
    elif threshold is None:
        threshold = RESULTS_THRESHOLD
        notes.append(
            f"No --threshold was given, so it is {threshold}. To find the model's best one, score its "
            "results for the validation images with mmhen score --split val."
        )
    return scorer.score(truth, predictions, threshold, birds).with_notes(*notes)


def _notes_on(confidences: np.ndarray) -> Iterator[str]:
    if not len(confidences):
        yield "The results hold no detections."
    elif (confidences == 1).all():
        yield (
            "The results have no confidences, so AP says little: read precision, recall and F1. "
            "Ultralytics writes them with save_conf=True."
        )
    elif confidences.min() > 10 * SCORE_FLOOR:
        yield (
            f"The results look already cut at a threshold: the lowest score is {confidences.min():.3g}. "
            f"That lowers AP and AR. Export all from {SCORE_FLOOR} up (Ultralytics: conf={SCORE_FLOOR})."
        )
