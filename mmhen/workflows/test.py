"""`mmhen test`."""

import hashlib
import platform
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from mmhen import __version__
from mmhen.errors import InputError
from mmhen.evaluation.coco import SCORE_FLOOR
from mmhen.evaluation.scorer import Scores, score
from mmhen.io.digest import file_digest
from mmhen.io.files import read_json, write_json
from mmhen.io.labels.assemble import COCO_IDS
from mmhen.io.labels.dataset import list_splits, read_split
from mmhen.io.labels.grey_range import check_grey_range, load_model_input
from mmhen.io.model.exported import is_exported, read_exported
from mmhen.io.results import ResultEntry, read_results, write_results
from mmhen.jobs.run import Run, find_checkpoint, is_run
from mmhen.progress import notice, with_progress
from mmhen.structures import Frame, Instances, LabelSet, ModelCard
from mmhen.workflows.models import load_model
from mmhen.workflows.score import read_labelled_split

_CACHE_VERSION = "1"


@dataclass(frozen=True)
class SplitPredictions:
    """A model's detections down to the score floor, with the labels of the same images."""

    truth: LabelSet
    predictions: dict[str, Instances]
    threshold: float
    ms_per_image: float
    timed_on: str
    """A run keeps its predictions, so this may be another machine."""


def test(
    model: Path | str,
    data: Path | str | None = None,
    *,
    config: Path | str | None = None,
    split: str = "test",
    birds: int | None = None,
    device: str | None = None,
) -> Scores:
    """Score a run folder or a checkpoint on a data set, by default the one that it was trained on.

    `birds` is the flock size, which specificity and accuracy need.
    """
    found = predict_split(
        Path(model), Path(data) if data else None, split, device, Path(config) if config else None
    )
    scores = score(found.truth, found.predictions, found.threshold, birds, found.ms_per_image)
    return replace(scores, timed_on=(found.timed_on,))


def predict_split(
    model: Path,
    data: Path | None = None,
    split: str = "test",
    device: str | None = None,
    config: Path | None = None,
) -> SplitPredictions:
    """A run folder keeps the result under `predictions/`, and reuses it while nothing has changed."""
    checkpoint = find_checkpoint(model)
    data = data or trained_on(checkpoint)
    truth = read_labelled_split(data, split)
    cache = None
    if is_run(model) and config is None:
        files = [checkpoint, data / "annotations" / f"{split}.json", *(image.path for image in truth.images)]
        key = hashlib.sha256(
            " ".join([__version__, _CACHE_VERSION, *map(file_digest, files)]).encode()
        ).hexdigest()
        cache = model / "predictions" / f"{split}-{key[:12]}"
        if (cache / "info.json").is_file():
            info = read_json(cache / "info.json")
            truth = truth.with_classes(info["classes"])
            predictions = read_results(cache / "results.json", truth)
            return SplitPredictions(
                truth, predictions, info["threshold"], info["ms_per_image"], info["timed_on"]
            )

    detector = load_model(checkpoint, device=device, config=config)
    check_grey_range(truth, detector.card.grey_range, data)
    if split != "train":
        _refuse_seen_images(detector.card, model, truth, data)
    # The data's order of classes, so that models with different orders can stand in one table.
    classes = (*truth.classes, *(name for name in detector.classes if name not in truth.classes))
    truth.with_classes(detector.classes)
    truth = truth.with_classes(classes)
    predictions, seconds = {}, 0.0
    for index, image in enumerate(with_progress(truth.images, "Predicting")):
        frame = Frame(image.name, load_model_input(image, detector.card.grey_range))
        if index == 0:
            detector.detect(frame)  # The first call is slow, and is not timed.
        start = time.perf_counter()
        predictions[image.name] = detector.detect(frame, SCORE_FLOOR).renumbered(detector.classes, classes)
        seconds += time.perf_counter() - start
    ms_per_image, timed_on = 1000 * seconds / len(predictions), _this_machine(checkpoint, device)
    if cache:
        ids = cast(dict[str, dict], truth.info.get(COCO_IDS, {})).get("images", {})
        entries = (ResultEntry(name, birds, ids.get(name)) for name, birds in predictions.items())
        write_results(cache / "results.json", entries, classes)
        info = {"classes": classes, "threshold": detector.threshold, "ms_per_image": ms_per_image}
        write_json(cache / "info.json", info | {"timed_on": timed_on})
    return SplitPredictions(truth, predictions, detector.threshold, ms_per_image, timed_on)


def _this_machine(checkpoint: Path, device: str | None) -> str:
    """Its name stays out of tables that are passed on, since a laptop's is often its owner's."""
    name = f"machine {hashlib.sha256(platform.node().encode()).hexdigest()[:4]}"
    if is_exported(checkpoint):
        return f"{name} (exported, on the CPU)"
    from mmhen.engine.device import describe_device

    return f"{name} ({describe_device(device)})"


def trained_on(checkpoint: Path) -> Path:
    if is_exported(checkpoint):
        folder = Path(read_exported(checkpoint).card.data)
    elif is_run(checkpoint.parent):
        folder = Path(Run(checkpoint.parent).info["data"])
    else:
        from mmhen.engine.checkpoint import read_checkpoint

        folder = Path(read_checkpoint(checkpoint)[0].data)
    if not folder.is_dir():
        raise InputError(f"{checkpoint}: was trained on {folder}, which is not there any more. Pass --data.")
    return folder


def _refuse_seen_images(card: ModelCard, model: Path, truth: LabelSet, data: Path) -> None:
    """A model from another split of the same images would be scored on what it has learnt by heart."""
    seen = {file_digest(image.path) for image in truth.images} & set(card.seen)
    if not seen:
        return
    trains_here = "train" in list_splits(data) and seen <= {
        file_digest(image.path) for image in read_split(data, "train").images
    }
    if not trains_here:
        raise InputError(
            f"{model}: was trained on {len(seen)} of the images that it would be scored on, since it "
            f"comes from another split of them. Train it on {data}."
        )
    notice(
        f"Warning: {data} has {len(seen)} of these images in its training split too. Run mmhen audit on it."
    )
