"""What the reader of an analysis's figures should know."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from mmhen.behaviour.measures import MEASURES
from mmhen.behaviour.study import Study
from mmhen.errors import option_name
from mmhen.structures.classes import is_huddle_name

_MAX_FILE_CAUTIONS = 8


def study_cautions(study: Study) -> list[str]:
    return [
        *_about_files(study),
        *_about_detections(study.table("recordings")),
        *(line for measure in MEASURES for line in measure.cautions(study)),
        *_about_budgets(study),
        *_about_treatments(study),
    ]


def without_folders(notices: Sequence[str], files: Mapping[str, Path]) -> list[str]:
    """A report is passed on, and the folders of its author's computer need not be."""
    names = {str(path): name for name, path in files.items()}
    parts = (line.partition(": ") for line in notices)
    return list(dict.fromkeys(names.get(place, place) + colon + rest for place, colon, rest in parts))


def _about_files(study: Study) -> Iterator[str]:
    cautions = [line for one in study.measures for clip in one.recording.clips for line in clip.cautions]
    yield from cautions[:_MAX_FILE_CAUTIONS]
    if len(cautions) > _MAX_FILE_CAUTIONS:
        yield f"analysis.json has {len(cautions) - _MAX_FILE_CAUTIONS} more such notes."


def _about_detections(recordings: pd.DataFrame) -> Iterator[str]:
    found = recordings["detections_per_frame"]
    if len(empty := recordings[found == 0]):
        yield f"Nothing was detected in {', '.join(empty['recording'])}. Check the model on a frame of it."


def _about_budgets(study: Study) -> Iterator[str]:
    """Each kind of caution is given once, with the figures of its first recording."""
    for kind in dict.fromkeys(kind for budget in study.budgets for kind in budget.cautions):
        first, *others = (budget for budget in study.budgets if kind in budget.cautions)
        names = ", ".join(budget.recording.name for budget in others)
        yield f"{first.recording.name}: {first.cautions[kind]}" + f" The same applies to {names}." * bool(
            others
        )
    if huddles := [name for name in study.table("budget")["behaviour"].unique() if is_huddle_name(name)]:
        has_ranges = "birds_low" in study.table("recordings")
        yield (
            f"One detection of {' or '.join(huddles)} is several birds, so such a class has no share and no "
            "figures per hen." + " recordings.csv has the range of the birds in huddles." * has_ranges
        )
    if study.denominator.is_doubtful:
        yield (
            "Does every bird in view have one of the classes? Their names and counts do not show it, "
            f"so shares and rates are of the flock. If it does, pass {option_name('denominator', 'visible')}."
        )


def _about_treatments(study: Study) -> Iterator[str]:
    if study.compared and not study.measures[0].recording.pen and len(study.measures) > 1:
        yield f'The sheet has no column "pen", so nothing is compared by {study.compared}. Add one.'
    if study.pens is None:
        return
    if study.pens.groupby("treatment")["pen"].nunique().min() < 2:
        yield f"A {study.compared} with one pen has no interval: its effect cannot be told from that pen's."
    treatments_per_pen = study.pens.groupby("pen")["treatment"].nunique()
    if treatments_per_pen.min() < treatments_per_pen.max():
        yield (
            f"Not every pen had every {study.compared}. Where some pens had both of two, their "
            "difference comes from those pens alone. Give separate pens separate names."
        )
