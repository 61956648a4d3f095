"""What a model's card records of its training."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PureWindowsPath

from mmhen.engine.partial import LabelPlan
from mmhen.structures import LabelSet, ModelCard
from mmhen.structures.card import LabelCounts, TrainingRecord

LABELLING = "labelling"
"""The key in a data set's `info` for sentences on how its labels were made."""
_SCORES = ("bbox_AP", "segm_AP", "segm_AP50")


def new_record(labels: LabelSet, plan: LabelPlan, weights: str) -> TrainingRecord:
    def counts(split: str) -> LabelCounts:
        images = [image.instances for image in labels.of_split(split).images]
        birds = sum(int((~one.ignored).sum()) for one in images)
        by_model = sum(int((one.model_labelled & ~one.ignored).sum()) for one in images)
        is_augmented = labels.augmented and split == "train"
        return LabelCounts(len(images), birds, by_model, split in plan.partial_splits, is_augmented)

    # A report is passed on, and the folders of its author's computer need not be.
    path = PureWindowsPath(weights)
    source = path.name if path.root else weights
    return TrainingRecord(counts("train"), counts("val"), source, str(labels.info.get(LABELLING, "")))


def with_scores(card: ModelCard, steps: int, row: Mapping[str, float | None]) -> ModelCard:
    """`row` is of the history. A run that mmhen 0.1.0 began has no record."""
    if card.training is None:
        return card
    scores = {
        name: value for name in _SCORES if (value := row.get(name)) is not None and math.isfinite(value)
    }
    return replace(card, training=replace(card.training, steps=steps, scores=scores))
