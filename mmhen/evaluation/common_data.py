"""The check that the rows of a comparison share one test set."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.io.digest import file_digest
from mmhen.io.labels.dataset import read_split
from mmhen.jobs.run import Run, is_run
from mmhen.structures import Instances, LabelSet


def common_data(paths: Sequence[Path], split: str) -> Path:
    """The data set that the runs among `paths` were trained on. Copies of it count as the same."""
    runs = {path: Run(path).info for path in reversed(paths) if is_run(path)}
    trained_on = {Path(info["data"]): run for run, info in runs.items()}
    if not trained_on:
        cause = "is needed, because none of the models is a run folder. Give the data set to score on."
        raise InputError(cause, code="missing_option", option="data")
    for folder, run in trained_on.items():
        check_data_exists(folder, run)
        versions = {
            info.get("data_digest"): str(one) for one, info in runs.items() if Path(info["data"]) == folder
        }
        if len(versions) > 1:
            raise InputError(
                f"changed between the trainings of {' and '.join(versions.values())}, so their {split} sets "
                "may differ. Train them again. If no image changed its split, you can instead pass "
                f"{option_name('data')}.",
                code="mismatch",
                path=folder,
            )
    if len(trained_on) > 1 and len({_fingerprint(read_split(folder, split)) for folder in trained_on}) > 1:
        listed = "; ".join(f"{run} on {folder}" for folder, run in reversed(trained_on.items()))
        raise InputError(
            f"These runs have different {split} sets, so their scores cannot be compared: {listed}. "
            f"Train them on one data set, or pass {option_name('data')} with images that none of them "
            "was trained on.",
            code="mismatch",
        )
    return next(iter(trained_on))


def check_data_exists(data: Path, model: Path) -> None:
    """Refuse a model whose training data has been moved or deleted."""
    if not data.is_dir():
        cause = f"was trained on {data}, which no longer exists. Pass {option_name('data')}."
        raise InputError(cause, code="not_found", path=model, option="data")


def _fingerprint(truth: LabelSet) -> frozenset[object]:
    """Equal for copies of a test set, whatever the order of their images and classes."""

    def labels(birds: Instances) -> frozenset[object]:
        names = [truth.classes[label] if label >= 0 else None for label in birds.labels]
        return frozenset(zip(names, map(tuple, birds.boxes), birds.masks, birds.ignored, strict=True))

    return frozenset((image.name, file_digest(image.path), labels(image.instances)) for image in truth.images)
