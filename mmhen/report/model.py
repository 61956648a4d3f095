"""What a methods paragraph says of a model: what it is, how it was taught, and how well it scored."""

from dataclasses import dataclass
from typing import Any

import msgspec

from mmhen.report.cells import counted, format_list
from mmhen.structures import Detector
from mmhen.structures.card import LabelCounts, TrainingRecord

_ARCHITECTURES = {
    "MaskRCNN": "Mask R-CNN (He et al., 2017)",
    "LiteRCNN": "a light variant of Mask R-CNN (He et al., 2017)",
    "YOLACT": "YOLACT (Bolya et al., 2019)",
}
_SCORES = {"bbox_AP": "box AP", "segm_AP": "mask AP", "segm_AP50": "mask AP50"}


@dataclass(frozen=True)
class ModelFacts:
    """The part of a card that a report needs."""

    architecture: str
    backbone: str
    threshold: float
    training: TrainingRecord | None = None
    is_ready: bool = True


def facts_of(detector: Detector) -> ModelFacts | None:
    """None for a detector of the user's own."""
    if (card := getattr(detector, "card", None)) is None:
        return None
    backbone = card.model.get("backbone", {})
    name = backbone.get("model_name") or backbone.get("name") or backbone.get("type", "")
    if "depth" in backbone:
        name = f"{name.removeprefix('Bird')}-{backbone['depth']}"
    architecture = str(card.model.get("type", "")).removeprefix("Bird")
    return ModelFacts(architecture, str(name), card.threshold, card.training, card.is_ready)


def facts_in(model: dict[str, Any] | None) -> ModelFacts | None:
    """From the entry `model` of a saved summary."""
    return msgspec.convert(model and model.get("facts"), ModelFacts | None)


def model_cautions(facts: ModelFacts | None) -> list[str]:
    if facts is None or facts.is_ready:
        return []
    return [
        "When this model was taught, mmhen found that it was not ready, so it may miss many birds or find "
        "false ones. Correct it with mmhen review, teach it again, and repeat this analysis."
    ]


def describe_model(facts: ModelFacts | None) -> list[str]:
    if facts is None:
        return []
    architecture = _ARCHITECTURES.get(facts.architecture, facts.architecture)
    backbone = f" with the backbone {facts.backbone}" if facts.backbone else ""
    sentences = [f"The model was {architecture}{backbone}, built with MMDetection (Chen et al., 2019)."]
    if record := facts.training:
        start = "random weights" if record.weights == "none" else f"the weights {record.weights}"
        sentences += [
            record.labelling,
            f"The model was trained for {counted(record.steps, 'step')} on {_describe_labels(record.train)}, "
            f"starting from {start}.",
            *_describe_scores(record),
        ]
    return list(filter(None, sentences))


def missing_from_model(facts: ModelFacts | None) -> list[str]:
    """What the author must add, since the model's file does not say it."""
    if facts is None or facts.training is None:
        return ["how the detector was trained, and its accuracy on images that a person labelled"]
    if facts.training.val.model_labelled:
        return ["the detector's accuracy on images that a person labelled (mmhen test measures it)"]
    return ["who labelled the images", "the detector's scores on test images (mmhen test gives them)"]


def _describe_labels(counts: LabelCounts) -> str:
    words = f"{counted(counts.images, 'image')} with {counted(counts.birds, 'labelled bird')}"
    remarks = ["other birds in these images had no label"] * counts.is_partial
    remarks += ["these counts include augmented copies"] * counts.is_augmented
    if counts.model_labelled:
        how_many = "all" if counts.model_labelled == counts.birds else f"{counts.model_labelled:,}"
        remarks.insert(0, f"{how_many} of the labels were made by a model")
    return f"{words} ({'; '.join(remarks)})" if remarks else words


def _describe_scores(record: TrainingRecord) -> list[str]:
    scores = [
        f"a {words} of {record.scores[name]:.2f}" for name, words in _SCORES.items() if name in record.scores
    ]
    if not scores:
        return []
    limit = "These images were also used to choose the checkpoint, so the scores are optimistic."
    if record.val.model_labelled:
        limit = (
            "These scores show how well it agreed with the model that made the labels. They do not measure "
            "its accuracy."
        )
    return [
        f"On a validation set of {_describe_labels(record.val)}, it reached {format_list(scores)} "
        "(average precision as in COCO; Lin et al., 2014).",
        limit,
    ]
