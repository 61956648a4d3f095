"""Scores the rows of a comparison on one split, and gathers what its figures show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmhen.errors import InputError, Problem
from mmhen.evaluation.example_images import choose_examples
from mmhen.evaluation.options import CompareOptions
from mmhen.evaluation.partial_labels import PartialLabels, find_partial_labels, limit_scores
from mmhen.evaluation.predictions import SplitPredictions
from mmhen.evaluation.report.comparison import Comparison, ComparisonReport
from mmhen.evaluation.report.side_by_side import ExampleImage
from mmhen.evaluation.results import score_results
from mmhen.evaluation.rows import find_row, is_model
from mmhen.evaluation.scorer import check_flock_size, score
from mmhen.evaluation.scores import Scores, merge_seeds
from mmhen.evaluation.truth import notes_on_cages
from mmhen.io.labels import load_pixels
from mmhen.io.results import read_results
from mmhen.jobs.run import Run, is_run
from mmhen.options import as_paths
from mmhen.progress import with_progress
from mmhen.structures import Instances, LabelledImage, LabelSet


@dataclass(frozen=True)
class _Detections:
    """What one model, or one file of results, found. Only a model has a threshold and a time."""

    classes: tuple[str, ...]
    by_image: Mapping[str, Instances]
    threshold: float | None = None
    ms_per_image: float | None = None
    timed_on: str = ""

    def renumbered(self, classes: tuple[str, ...]) -> "_Detections":
        by_image = {name: birds.renumbered(self.classes, classes) for name, birds in self.by_image.items()}
        return replace(self, classes=classes, by_image=by_image)


def score_rows(
    rows: Mapping[str, list[Path]],
    data: Path,
    truth: LabelSet,
    options: CompareOptions,
    predict: Callable[[Path], SplitPredictions],
) -> ComparisonReport:
    """All options and results are checked before any model is run.

    Args:
        rows: Each row's runs, models or results, one for each seed.
        data: The data set.
        truth: The labels of the split to score on.
        options: The command's options.
        predict: Gives a model's predictions for that split.
    """
    baseline = find_row(options.baseline, rows, "baseline")
    thresholds = {
        find_row(name, rows, "thresholds"): float(one) for name, one in (options.thresholds or {}).items()
    }
    check_flock_size(truth, options.birds)
    shown = choose_examples(as_paths(options.images), truth, options.split)

    paths = list(dict.fromkeys(path for seeds in rows.values() for path in seeds))
    found = _read_all_results(paths, truth, Path(options.names) if options.names else None)
    for path in filter(is_model, paths):
        tested = predict(path)
        found[path] = _Detections(
            tested.truth.classes, tested.predictions, tested.threshold, tested.ms_per_image, tested.timed_on
        )
    partial = find_partial_labels(truth, options.labelled)
    # A model may know classes that this data set lacks.
    classes = tuple(
        dict.fromkeys([*truth.classes, *(name for one in found.values() for name in one.classes)])
    )
    truth = truth.with_classes(classes)
    found = {path: detections.renumbered(classes) for path, detections in found.items()}

    cage_notes = list(notes_on_cages(truth, data, options.split))
    scores = {}
    for name, seeds in with_progress(rows.items(), "Scoring"):
        threshold = thresholds.get(name)
        scores[name] = merge_seeds(
            [_score(path, found[path], threshold, data, truth, options, partial) for path in seeds]
        ).with_notes(*cage_notes)
    first_seeds = {name: found[seeds[0]] for name, seeds in rows.items()}
    images = f"{options.split} split" if truth.images[0].split == options.split else "labelled images"
    return ComparisonReport(
        Comparison(scores, baseline),
        origin=f"The {images} of {data.resolve().name}.",
        histories={
            name: [Run(run).history() for run in filter(_has_history, seeds)] for name, seeds in rows.items()
        },
        examples=[_example(image, first_seeds, scores) for image in shown],
    )


def _has_history(path: Path) -> bool:
    """A taught run has none."""
    return is_run(path) and Run(path).has_history


def _read_all_results(paths: Sequence[Path], truth: LabelSet, names: Path | None) -> dict[Path, _Detections]:
    """The error names every bad file at once."""
    found = {}
    problems: list[Problem] = []
    for path in with_progress([path for path in paths if not is_model(path)], "Reading results"):
        try:
            found[path] = _Detections(truth.classes, read_results(path, truth, names))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return found


def _score(
    path: Path,
    found: _Detections,
    threshold: float | None,
    data: Path,
    truth: LabelSet,
    options: CompareOptions,
    partial: PartialLabels | None,
) -> Scores:
    if found.threshold is None:
        return score_results(truth, found.by_image, options.split, threshold, options.birds, partial)
    threshold = found.threshold if threshold is None else threshold
    scores = score(truth, found.by_image, threshold, options.birds, found.ms_per_image)
    scores = limit_scores(scores, partial)
    return replace(scores, timed_on=(found.timed_on,)).with_notes(*notes_on_model(path, data, options.split))


def notes_on_model(path: Path, data: Path, split: str) -> Iterator[str]:
    if split != "test":
        yield f"These are {split} images, which were used during training, so these scores are optimistic."
    if not is_run(path):
        return
    info = Run(path).info
    if info["status"] != "finished":
        yield "Training has not finished, so this is the best checkpoint so far."
    if info["weights"]["substituted"]:
        yield f"Training started from substitute weights: {info['weights']['source']}."
    if Path(info["data"]).resolve() != data.resolve():
        yield f"The model was trained on the data set in another folder: {Path(info['data']).name}."


def _example(
    image: LabelledImage, found: Mapping[str, _Detections], scores: Mapping[str, Scores]
) -> ExampleImage:
    confident = {row: one.by_image[image.name].above(scores[row].thresholds[0]) for row, one in found.items()}
    return ExampleImage(image.name, load_pixels(image), image.instances, confident)
