"""`mmhen compare`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmhen.errors import InputError
from mmhen.evaluation import scorer
from mmhen.evaluation.common_data import common_data
from mmhen.evaluation.report.comparison import MARKER, Comparison, write_comparison
from mmhen.evaluation.report.side_by_side import Scene
from mmhen.evaluation.rows import Rows, name_rows, row_named
from mmhen.evaluation.scores import Scores, merge_seeds
from mmhen.io.labels import load_pixels
from mmhen.io.partials import atomic_folder, refuse_foreign_folder
from mmhen.io.results import read_results
from mmhen.jobs.run import Run, is_run
from mmhen.progress import notice, with_progress
from mmhen.structures import Instances, LabelledImage, LabelSet
from mmhen.workflows.score import is_model, read_labelled_split, score_results
from mmhen.workflows.test import predict_split

MAX_SCENES = 12


@dataclass(frozen=True)
class _Found:
    """What one run or one file of results found."""

    classes: tuple[str, ...]
    predictions: Mapping[str, Instances]
    threshold: float | None = None
    ms_per_image: float | None = None
    timed_on: str = ""


def compare(
    rows: Rows,
    out: Path | str,
    *,
    data: Path | str | None = None,
    baseline: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    birds: int | None = None,
    names: Path | str | None = None,
    images: Sequence[str] = (),
    split: str = "test",
    device: str | None = None,
    overwrite: bool = False,
) -> dict[str, Scores]:
    """Score runs and results on one test set, write tables and figures to `out`, and return the rows' scores.

    `rows` maps a row's name to its run folder or results, or to a list of them, one a seed. It may also be a
    list, as on the command line. `data` defaults to what the runs were trained on, and `baseline` to the
    first row. `thresholds` gives rows their score thresholds by name; a run has its own. `images` are those
    to show side by side. `birds` and `names` are as for `score`.

        scores = compare({"plain": ["runs/a0", "runs/a1"], "CBAM": "runs/b0"}, "tables")
        scores["CBAM"].estimate("segm_AP")                      # value, low, high, seed_sd
        scores["CBAM"].difference(scores["plain"], "segm_AP")
    """
    sources, out, thresholds = name_rows(rows), Path(out), thresholds or {}
    paths = [path for seeds in sources.values() for path in seeds]
    baseline = row_named(baseline, sources, "--baseline")
    thresholds = {row_named(name, sources, "--threshold"): value for name, value in thresholds.items()}
    folder = Path(data) if data else common_data(paths, split)
    refuse_foreign_folder(out, overwrite, MARKER, (folder, *paths))
    truth = read_labelled_split(folder, split)
    for threshold in (0, *thresholds.values()):
        scorer.check_settings(truth, threshold, birds)
    shown = _images_named(images, truth, split) if images else _typical_images(truth)

    found = _read_all_results(paths, truth, Path(names) if names else None)
    for path in filter(is_model, dict.fromkeys(paths)):
        tested = predict_split(path, folder, split, device)
        found[path] = _Found(
            tested.truth.classes, tested.predictions, tested.threshold, tested.ms_per_image, tested.timed_on
        )
    # A model may know classes that this data set lacks.
    truth = truth.with_classes(
        tuple(dict.fromkeys([*truth.classes, *(c for f in found.values() for c in f.classes)]))
    )

    def predictions(path: Path) -> dict[str, Instances]:
        return {
            n: one.renumbered(found[path].classes, truth.classes)
            for n, one in found[path].predictions.items()
        }

    def scored(path: Path, threshold: float | None) -> Scores:
        own = found[path].threshold
        if own is None:
            return score_results(truth, predictions(path), split, threshold, birds)
        threshold = own if threshold is None else threshold
        scores = scorer.score(truth, predictions(path), threshold, birds, found[path].ms_per_image)
        return replace(scores, timed_on=(found[path].timed_on,)).with_notes(
            *_notes_on_run(path, folder, split)
        )

    table = {
        name: merge_seeds([scored(path, thresholds.get(name)) for path in seeds])
        for name, seeds in with_progress(sources.items(), "Scoring")
    }
    first_seeds = {name: predictions(seeds[0]) for name, seeds in sources.items()}
    scenes = [
        Scene(
            image.name,
            load_pixels(image),
            image.instances,
            {name: one[image.name].above(table[name].thresholds[0]) for name, one in first_seeds.items()},
        )
        for image in shown
    ]
    histories = {
        name: [Run(path).history() for path in seeds if is_run(path)] for name, seeds in sources.items()
    }
    notice("Drawing the figures.")
    with atomic_folder(out, overwrite, MARKER) as temporary:
        origin = f"The {split} split of {folder.resolve().name}."
        write_comparison(Comparison(table, baseline), origin, histories, scenes, temporary)
    return table


def _read_all_results(paths: Sequence[Path], truth: LabelSet, names: Path | None) -> dict[Path, _Found]:
    """Before any model is run, and naming every bad file at once."""
    found = {}
    problems: list[str] = []
    for path in with_progress([path for path in paths if not is_model(path)], "Reading results"):
        try:
            found[path] = _Found(truth.classes, read_results(path, truth, names))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return found


def _notes_on_run(path: Path, data: Path, split: str) -> Iterator[str]:
    if split != "test":
        yield f"These are {split} images, which had a part in training, so they flatter the model."
    if not is_run(path):
        return
    info = Run(path).info
    if info["status"] != "finished":
        yield "Training has not finished, so this is the best checkpoint so far."
    if info["weights"]["substituted"]:
        yield f"Training began from substituted weights, {info['weights']['source']}."
    if Path(info["data"]).resolve() != data.resolve():
        yield f"Trained on the data set in another folder: {Path(info['data']).name}."


def _images_named(names: Sequence[str], truth: LabelSet, split: str) -> list[LabelledImage]:
    """An image goes by its name in the data set, or by its path."""
    known = {image.path.resolve(): image for image in truth.images if image.path}
    by_name = {image.name: image for image in truth.images}
    chosen = {name: by_name.get(name.replace("\\", "/")) or known.get(Path(name).resolve()) for name in names}
    if unknown := [name for name, image in chosen.items() if image is None]:
        example = truth.images[0].name
        raise InputError(
            *(f"--image {name}: is no {split} image. Give one such as {example}." for name in unknown)
        )
    if len(chosen) > MAX_SCENES:
        raise InputError(f"--image: {len(chosen)} do not fit one figure. Give at most {MAX_SCENES}.")
    return [image for image in chosen.values() if image]


def _typical_images(truth: LabelSet) -> list[LabelledImage]:
    """A sparse, a middling and a crowded one. No model has a say in the choice."""
    usable = [image for image in truth.images if len(image.instances) and image.path and image.path.is_file()]
    usable.sort(key=lambda image: (len(image.instances), image.name))
    return [usable[place] for place in sorted({len(usable) * sixth // 6 for sixth in (1, 3, 5)}) if usable]
