"""Whether the detections are of all birds. Those of one behaviour say nothing of how the flock moves."""

import re
from typing import TYPE_CHECKING

from mmhen.structures.classes import single_bird_labels

if TYPE_CHECKING:
    from mmhen.behaviour.study import Study

_MOST_OF_FLOCK = 0.5


def follows_every_bird(study: "Study") -> bool:
    """Other tools often give all birds one class without a name."""
    classes = study.measures[0].series.classes
    is_unnamed = all(re.fullmatch(r"class -?\d+", classes[label]) for label in single_bird_labels(classes))
    finds_most = any(one.views.mean_in_view > _MOST_OF_FLOCK * one.recording.birds for one in study.budgets)
    return study.denominator.finds_every_bird or is_unnamed or finds_most
