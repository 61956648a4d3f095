"""Training on labels that leave birds out."""

from dataclasses import dataclass

from mmengine import Config

from mmhen.engine.config import inner_dataset, walk_config
from mmhen.engine.fit_birds import fit_limits
from mmhen.errors import option_name
from mmhen.evaluation.options import Labelled
from mmhen.evaluation.partial_labels import find_partial_labels
from mmhen.structures import LabelSet

CROWD_ROUNDS = 6
BIRDS_PER_LABEL = 3
"""A guess, for the limits on proposals and detections."""
PROPOSALS = 600
"""The birds that stand clear take the best proposals, so those in a crowd need many more."""
ANCHOR_SHRINK = 0.7
"""The birds without a label are often farther away."""


@dataclass(frozen=True)
class LabelPlan:
    partial_splits: tuple[str, ...] = ()
    """The splits in which birds without a label are not background."""
    notes: tuple[str, ...] = ()


def fit_to_partial_labels(config: Config, labels: LabelSet, labelled: Labelled | None) -> LabelPlan:
    """Change `config` if only some birds have a label. `labelled` overrules the config and the images."""
    # Taken out, since a run is resumed by a digest of its config, and earlier runs had no such key.
    stated = config.pop("labelled", None)
    keeps_method = stated == "all" and not labelled
    labelled = None if keeps_method else labelled or stated
    if training := find_partial_labels(labels.of_split("train"), labelled):
        if keeps_method:
            consequence = (
                "This config keeps its own method, which treats the unlabelled birds as background. To "
                f"ignore those birds instead, pass {option_name('labelled', 'some')}."
            )
            return LabelPlan(notes=(training.describe("the training images", consequence),))
        _ignore_unlabelled(config, labels, ("train", "val"))
        consequence = (
            "Places that look like unlabelled birds are not treated as background in training, and they do "
            "not count in validation."
        )
        return LabelPlan(("train", "val"), (training.describe("the training images", consequence),))
    if not keeps_method and (validation := find_partial_labels(labels.of_split("val"), labelled)):
        _ignore_unlabelled(config, labels, ("val",))
        consequence = "Places that look like unlabelled birds do not count in validation."
        return LabelPlan(("val",), (validation.describe("the validation images", consequence),))
    return LabelPlan()


def _ignore_unlabelled(config: Config, labels: LabelSet, splits: tuple[str, ...]) -> None:
    for split in splits:
        inner_dataset(config[f"{split}_dataloader"])["partial_labels"] = True
    for node in walk_config([config.model, config.train_dataloader]):
        if node.get("type") == "BirdAssigner":
            node["partial_labels"] = True
        elif node.get("type") == "PasteBirds" and "train" in splits:
            node.setdefault("crowd", CROWD_ROUNDS)
    fit_limits(config.model, labels, BIRDS_PER_LABEL)
    if "train" not in splits:
        return
    if proposals := config.model.test_cfg.get("rpn"):
        proposals.max_per_img = max(proposals.max_per_img, PROPOSALS)
        proposals.nms_pre = max(proposals.nms_pre, 2 * PROPOSALS)
    if config.get("anchors_from_data"):
        anchors = config.model.rpn_head.anchor_generator
        anchors.scales = [round(scale * ANCHOR_SHRINK, 1) for scale in anchors.scales]
