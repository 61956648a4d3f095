"""Scoring results that come from another tool or a second person, and so have no threshold of their own."""

from collections.abc import Iterator, Mapping

import numpy as np

from mmhen.errors import option_name
from mmhen.evaluation.matching import SCORE_FLOOR
from mmhen.evaluation.partial_labels import PartialLabels, limit_scores
from mmhen.evaluation.scorer import score
from mmhen.evaluation.scores import Scores
from mmhen.evaluation.threshold import choose_threshold
from mmhen.evaluation.unlabelled import drop_unlabelled, unlabelled_places
from mmhen.structures import Instances, LabelSet

RESULTS_THRESHOLD = 0.25
"""For results without a threshold. It is the one that Ultralytics predicts with."""


def score_results(
    truth: LabelSet,
    predictions: Mapping[str, Instances],
    split: str,
    threshold: float | None,
    birds: int | None,
    partial: PartialLabels | None = None,
) -> Scores:
    """Score the results, with notes on the threshold that was used and on unusual confidences."""
    confidences = np.concatenate([found.scores for found in predictions.values()])
    notes = list(_notes_on_confidences(confidences))
    if threshold is None and len(np.unique(confidences)) < 2:
        threshold = float(confidences.min(initial=RESULTS_THRESHOLD))
    elif threshold is None and split == "val":
        places = unlabelled_places(truth, teacher=truth) if partial else {}
        threshold = choose_threshold(truth, drop_unlabelled(predictions, truth, places))
        best = option_name("threshold", float(f"{threshold:.3g}"))
        notes.append(f"The best F1 on these validation images is at {best}. Use it for test.")
    elif threshold is None:
        threshold = RESULTS_THRESHOLD
        command = option_name("split", "val", command="score")
        notes.append(
            f"No {option_name('threshold')} was given, so it is {threshold}. To find the model's best one, "
            f"score its results for the validation images with {command}."
        )
    return limit_scores(score(truth, predictions, threshold, birds), partial).with_notes(*notes)


def _notes_on_confidences(confidences: np.ndarray) -> Iterator[str]:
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
