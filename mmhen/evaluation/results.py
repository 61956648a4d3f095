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
        notes.append(
            f"The threshold with the best F1 on these validation images is {best}. Use it for the test split."
        )
    elif threshold is None:
        threshold = RESULTS_THRESHOLD
        command = option_name("split", "val", command="score")
        notes.append(
            f"No {option_name('threshold')} was given, so {threshold} is used. To find the model's best "
            f"threshold, score its results for the validation images with {command}."
        )
    return limit_scores(score(truth, predictions, threshold, birds), partial).with_notes(*notes)


def _notes_on_confidences(confidences: np.ndarray) -> Iterator[str]:
    if not len(confidences):
        yield "The results contain no detections."
    elif (confidences == 1).all():
        yield (
            "The results have no confidences, so AP means little. Use precision, recall and F1 instead. "
            "Ultralytics writes confidences with save_conf=True."
        )
    elif confidences.min() > 10 * SCORE_FLOOR:
        yield (
            "The results seem to be filtered by a threshold already, because the lowest score is "
            f"{confidences.min():.3g}. That lowers AP and AR. Export all detections with a score of "
            f"{SCORE_FLOOR} or more (in Ultralytics, conf={SCORE_FLOOR})."
        )
