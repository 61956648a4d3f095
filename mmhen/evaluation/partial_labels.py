"""Labels that leave birds out: whether these do, and which scores are then left."""

from dataclasses import dataclass, replace

import numpy as np

from mmhen.errors import option_name
from mmhen.evaluation.options import Labelled
from mmhen.evaluation.scores import Scores
from mmhen.evaluation.unlabelled import estimate_coverage
from mmhen.structures import LabelSet
from mmhen.structures.classes import is_single_bird_name

_OF_LABELLED_BIRDS = ("MIoU", "recall")


@dataclass(frozen=True)
class PartialLabels:
    """The finding that only some birds have a label."""

    share: float | None
    """Of what looks like the labelled birds, the share that has a label. None if the user said so."""

    def describe(self, images: str, consequence: str) -> str:
        if self.share is None:
            return (
                f"Only some birds in {images} have a label, according to {option_name('labelled')}. "
                f"{consequence}"
            )
        return (
            f"Only some birds in {images} have a label: the labels cover about {round(self.share, 1):.0%} "
            f"of what looks like these birds. {consequence} If every bird that counts does have a label, "
            f"pass {option_name('labelled', 'all')}."
        )


def find_partial_labels(labels: LabelSet, labelled: Labelled | None = None) -> PartialLabels | None:
    """None if the labels are taken to be complete. `labelled` overrules the images.

    Classes such as "preening" are not meant for every bird, so the other birds are rightly background.
    """
    if labelled:
        return PartialLabels(None) if labelled == "some" else None
    if not any(map(is_single_bird_name, labels.classes)):
        return None
    coverage = estimate_coverage(labels)
    return PartialLabels(coverage.alike) if coverage and coverage.is_partial else None


def limit_scores(scores: Scores, partial: PartialLabels | None) -> Scores:
    """Without the figures that would count a bird with no label as a false alarm."""
    if partial is None:
        return scores
    confusion = scores.confusion.astype(float)
    confusion[-1] = np.nan
    consequence = (
        "A false detection cannot be distinguished from a bird that has no label, so AP, precision, F1 and "
        "the count are not reported. Recall and MIoU refer to the labelled birds only. To get the other "
        "scores, label every bird in a few frames."
    )
    return replace(
        scores,
        partial_labels=True,
        samples={key: samples for key, samples in scores.samples.items() if key[0] in _OF_LABELLED_BIRDS},
        tally=scores.tally._replace(false_alarms=None, true_negatives=None),
        confusion=confusion,
        curves=np.full_like(scores.curves, np.nan),
    ).with_notes(partial.describe("these images", consequence))
