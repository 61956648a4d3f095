"""What the reader of an analysis's figures should know."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from mmhen.behaviour.bird_names import is_bird_name
from mmhen.behaviour.bouts import BoutRule
from mmhen.behaviour.measures import MEASURES
from mmhen.behaviour.study import Study
from mmhen.errors import option_name
from mmhen.progress import format_duration
from mmhen.structures.classes import CAGED_CLASSES

_MAX_FILE_CAUTIONS = 8


def study_cautions(study: Study, rule: BoutRule, classes: Sequence[str]) -> list[str]:
    recordings = study.table("recordings")
    return [
        *_about_files(study),
        *(line for measure in MEASURES for line in measure.cautions(study)),
        *_about_detections(recordings, classes),
        *_about_bouts(recordings, study.table("budget"), rule),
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


def _about_detections(recordings: pd.DataFrame, classes: Sequence[str]) -> Iterator[str]:
    found = recordings["detections_per_frame"]
    if len(too_many := recordings[found > 1.05 * recordings["birds"]]):
        first = too_many.iloc[0]
        yield (
            f"{first['recording']}: has {first['detections_per_frame']:.1f} detections a frame, but a "
            f"flock of {first['birds']}. Per-hen figures are too high: check the flock size, or exclude "
            "other pens."
        )
    # A huddle is one detection of many birds.
    finds_every_bird = any(map(is_bird_name, classes)) and not set(classes) & set(CAGED_CLASSES)
    if finds_every_bird and len(too_few := recordings[(found > 0) & (found < 0.5 * recordings["birds"])]):
        first = too_few.iloc[0]
        yield (
            f"{first['recording']}: has {first['detections_per_frame']:.1f} detections a frame, in a "
            f"flock of {first['birds']}. Unless the others are out of view, the model misses most birds: "
            "outline every bird in some frames of this camera, and train again."
        )
    if (blank_s := recordings["blank_s"].sum()) > 0:
        yield (
            f"{format_duration(blank_s)} of the footage is too dark or blank to show a bird, and counts "
            "as unobserved."
        )
    if len(empty := recordings[found == 0]):
        yield f"Nothing was detected in {', '.join(empty['recording'])}. Check the model on a frame of it."


def _about_bouts(recordings: pd.DataFrame, budget: pd.DataFrame, rule: BoutRule) -> Iterator[str]:
    step_s = (recordings["observed_s"] / recordings["frames"]).max()
    if step_s > 1.05 * max(rule.min_bout_s, 0.5):
        yield (
            f"Frames are {step_s:.3g} s apart, so shorter bouts and breaks go unseen. The share of time "
            f"still holds, but counts and lengths of bouts need a higher {option_name('sample_fps')}."
        )
    detected_s = budget["share"] * budget["birds"] * budget["observed_s"]
    if len(mostly_gaps := budget[budget["total_s"] > 1.25 * detected_s + 10]):
        first = mostly_gaps.iloc[0]
        yield (
            f"{first['recording']}: {first['behaviour']} was detected in only "
            f"{detected_s[first.name] / first['total_s']:.0%} of the time of its bouts, so the share of time "
            "is lower than the minutes. Check whether the detector misses birds or skips frames."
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
