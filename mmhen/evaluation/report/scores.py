"""One model's scores as tables that fit 80 columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mmhen.errors import option_name
from mmhen.evaluation.coco import COCO_METRICS
from mmhen.evaluation.matching import KINDS
from mmhen.evaluation.preening import PREENING_METRICS
from mmhen.evaluation.report.estimates import interval_text, metric_title
from mmhen.evaluation.scores import Scores
from mmhen.report.cells import format_count, format_number
from mmhen.report.tables import Table


def describe_test_set(scores: Scores) -> str:
    flock = "" if scores.flock is None else f", in a flock of {scores.flock}"
    return f"Scored on {scores.images} images with {sum(scores.labelled)} labelled birds{flock}."


def count_sentences(scores: Scores) -> Iterator[str]:
    """The bias of the count, and of each class's if there are several."""
    if sentence := scores.describe_count():
        yield sentence
    for name in scores.classes if len(scores.classes) > 1 else ():
        if sentence := scores.describe_count(name):
            yield f"  {name}: {sentence}"


def flock_size_note() -> str:
    return f"For specificity and accuracy, give the flock size with {option_name('birds')}."


def notes_on_timing(rows: Mapping[str, Scores]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for name, scores in rows.items():
        for machine in scores.timed_on:
            names.setdefault(machine, []).append(name)
    if len(names) == 1:
        yield f"Timed on {next(iter(names))}."
    elif names:
        listed = "; ".join(f"{', '.join(timed)} on {machine}" for machine, timed in names.items())
        yield f"Times can be compared only between similar machines: {listed}."


def score_tables(scores: Scores) -> list[Table]:
    tables = [_at_threshold(scores)] if scores.partial_labels else [_coco(scores), _at_threshold(scores)]
    if len(scores.classes) > 1:
        at_threshold = ["MIoU", "precision", "recall", "specificity", "F1"]
        tables += [
            _by_class(scores, "AP by class", ["segm_AP", "segm_AP50", "bbox_AP", "bbox_AP50"]),
            _by_class(scores, "At the threshold, by class", at_threshold),
            _confusion(scores),
        ]
    notes = [*count_sentences(scores), scores.resampling.describe(), *scores.notes]
    if scores.flock is None and not scores.partial_labels:
        notes.append(flock_size_note())
    return [*tables[:-1], replace(tables[-1], notes=[*tables[-1].notes, *notes])]


def _with_interval(scores: Scores, metric: str) -> list[str]:
    estimate = scores.estimate(metric)
    return [format_number(estimate.value), interval_text(estimate)]


def _coco(scores: Scores) -> Table:
    rows = [
        [name, *(cell for kind in KINDS for cell in _with_interval(scores, f"{kind}_{name}"))]
        for name in COCO_METRICS
    ]
    return Table("COCO metrics", ["Metric", "Boxes", "95% interval", "Masks", "95% interval"], rows)


def _at_threshold(scores: Scores) -> Table:
    rows = [[metric_title(metric), *_with_interval(scores, metric)] for metric in PREENING_METRICS]
    names = ("Birds found", "False alarms", "Birds missed", "True negatives")
    rows += [[name, format_count(count), ""] for name, count in zip(names, scores.tally, strict=True)]
    rows.append(["ms per image", format_number(scores.ms_per_image, ".0f"), ""])
    shapes = "Masks" if scores.matched_on == "segm" else "Boxes"
    title = f"{shapes} matched at an IoU above 0.5, with a score threshold of {scores.threshold:.3g}"
    return Table(title, ["Metric", "Value", "95% interval"], rows)


def _by_class(scores: Scores, title: str, metrics: Sequence[str]) -> Table:
    rows = [
        [name, str(birds), *(format_number(scores.estimate(metric, name).value) for metric in metrics)]
        for name, birds in zip(scores.classes, scores.labelled, strict=True)
    ]
    return Table(title, ["Class", "Birds", *map(metric_title, metrics)], rows)


def _confusion(scores: Scores) -> Table:
    """The columns have the numbers of the classes, since their names would not fit."""
    names = [*(f"{place} {name}" for place, name in enumerate(scores.classes, 1)), "no bird"]
    rows = [[name, *map(format_count, counts)] for name, counts in zip(names, scores.confusion, strict=True)]
    rows[-1][-1] = ""
    header = ["Labelled", *(f"as {place}" for place in range(1, len(names))), "missed"]
    return Table("What each class was detected as", header, rows)
