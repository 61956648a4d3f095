"""`mmhen test`."""

import platform
import statistics
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.evaluation.common_data import check_data_exists
from mmhen.evaluation.options import TestOptions
from mmhen.evaluation.partial_labels import find_partial_labels, limit_scores
from mmhen.evaluation.prediction_cache import cache_name, cached_predictions
from mmhen.evaluation.predictions import SplitPredictions, SplitPredictor
from mmhen.evaluation.row_scorer import notes_on_model
from mmhen.evaluation.scorer import score
from mmhen.evaluation.scores import Scores
from mmhen.evaluation.seen import check_not_trained_on
from mmhen.evaluation.truth import notes_on_cages, read_truth
from mmhen.inference.model import Model, Predictor
from mmhen.inference.options import TilingOptions
from mmhen.inference.scaling.saved import announce_choices
from mmhen.inference.scaling.sizes import WHOLE_FRAME_TOLERANCE, whole_frame_scale
from mmhen.inference.scaling.stills import StillsModel
from mmhen.inference.spec import with_tiling
from mmhen.io.digest import digest_of
from mmhen.io.labels.dataset import is_dataset
from mmhen.io.labels.grey_range import check_grey_range, load_model_input
from mmhen.io.model.checkpoint import check_may_be_checkpoint, peek_card
from mmhen.io.model.exported import is_exported, read_exported
from mmhen.jobs.run import Run, find_checkpoint, is_run
from mmhen.options import workflow
from mmhen.structures import Frame, LabelSet, ModelCard
from mmhen.structures.classes import DEFAULT_CLASS, class_key
from mmhen.workflows.models import load_model
from mmhen.workflows.scoring_outputs import RequestedOutputs


@workflow(TestOptions)
def test(options: TestOptions) -> Scores:
    """Score a model on a data set or a plain folder of labels, with the metrics of both papers.

    A run folder keeps its predictions, so a second call is fast, and an interrupted call can be continued.

    Returns:
        The scores. `estimate` gives a metric with its 95% interval, and `count_bias` the error of the count.

    Example:
        >>> value, low, high, _ = test("work_dirs/hens", "data/hens").estimate("segm_AP")
        >>> 0 < value < 1
        True
    """
    model = Path(options.model)
    checkpoint = find_checkpoint(model)
    data = Path(options.data) if options.data else trained_on(checkpoint)
    config = Path(options.config) if options.config else None
    truth = read_truth(data, options.split, options)
    with ExitStack() as stack:
        outputs = RequestedOutputs(options, [checkpoint, data], stack)
        found = predict_split(
            model,
            data,
            options.split,
            options.device,
            config,
            truth=truth,
            tiling=options,
            cfg_options=options.cfg_options,
        )
        scores = _score(found, truth, data, options)
        outputs.write(found, scores)
    return scores


def _score(found: SplitPredictions, truth: LabelSet, data: Path, options: TestOptions) -> Scores:
    scores = score(found.truth, found.predictions, found.threshold, options.birds, found.ms_per_image)
    scores = limit_scores(scores, find_partial_labels(truth, options.labelled))
    notes = [
        *notes_on_model(Path(options.model), data, options.split),
        *notes_on_cages(truth, data, options.split),
    ]
    return replace(scores, timed_on=(found.timed_on,)).with_notes(*notes)


def choose_detector(model: Model, truth: LabelSet, tiling: TilingOptions) -> Predictor:
    """How a model is run on the images that are scored. `test`, `compare` and `reproduce` all ask here."""
    sizes = {image.name: image.instances.size for image in truth.images}
    scale = statistics.median(whole_frame_scale(model.card, size) for size in sizes.values())
    # A split like the training split is scored on whole images, as in the papers.
    is_like_training = (
        bool(truth.images[0].split) and 1 / WHOLE_FRAME_TOLERANCE <= scale <= WHOLE_FRAME_TOLERANCE
    )
    if is_like_training or not tiling.finds_scale:
        return with_tiling(model, tiling.tile, tiling.scale)
    # The labels have no say, so that the scores are those of footage without labels.
    images = {image.name: image for image in truth.images}
    grey_range = model.card.grey_range
    detector = StillsModel(model, sizes, lambda name: Frame(name, load_model_input(images[name], grey_range)))
    announce_choices(detector.choices)
    return detector


def predict_split(
    model: Path,
    data: Path | None = None,
    split: str = "test",
    device: str | None = None,
    config: Path | None = None,
    *,
    work: Path | None = None,
    truth: LabelSet | None = None,
    tiling: TilingOptions | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> SplitPredictions:
    """A run folder keeps the result under `predictions/`, and reuses it while nothing has changed.

    A checkpoint or an exported model has no such place. It saves its progress in `work`, if that is given.
    `truth` is given if the labels are already read.
    """
    checkpoint = find_checkpoint(model)
    folder = data or trained_on(checkpoint)
    labels = truth or read_truth(folder, split)
    how = tiling or TilingOptions()

    def check_suits_labels(card: ModelCard) -> None:
        check_grey_range(labels, card.grey_range, folder)
        if split != "train" or not labels.images[0].split:
            check_not_trained_on(card, model, labels, folder)
        # This refuses labels of a class that the model lacks.
        labels.with_classes(_class_names(card.classes, labels, folder))

    def make_predictor(chunks: Path | None) -> SplitPredictor:
        # A checkpoint is refused before torch is imported.
        if card := peek_card(checkpoint):
            check_suits_labels(card)
        loaded = _load(checkpoint, device, config, cfg_options)
        if card is None:
            check_suits_labels(loaded.card)
        class_names = _class_names(loaded.classes, labels, folder)
        detector = choose_detector(loaded, labels, how)
        return SplitPredictor(detector, labels, _describe_machine(checkpoint, device), chunks, class_names)

    if config or cfg_options or not (is_run(model) or work):
        return make_predictor(None).run()
    settings: list[object] = [how.tile, how.scale] if not how.finds_scale else []
    if not is_run(model) or list(labels.classes) != Run(model).info.get("classes"):
        settings.append(labels.classes)
    name = cache_name(checkpoint, folder, split, labels, settings)
    if work and not is_run(model):
        return make_predictor(work / name).run()
    return cached_predictions(model / "predictions" / name, labels, make_predictor)


def _load(
    checkpoint: Path, device: str | None, config: Path | None, cfg_options: Mapping[str, Any] | None
) -> Model:
    if not cfg_options:
        return load_model(checkpoint, device=device, config=config)
    if is_exported(checkpoint):
        cause = "is an exported model, which has no config to change. Give its run folder."
        raise InputError(cause, code="conflict", path=checkpoint, option="cfg_options")
    from mmhen.engine.detector import load_detector

    return load_detector(checkpoint, device, config, cfg_options=cfg_options)


def _class_names(classes: tuple[str, ...], truth: LabelSet, data: Path) -> tuple[str, ...]:
    """What the labels call the model's classes. They may spell them otherwise. Plain labels may name none."""
    is_one_class = len(classes) == len(truth.classes) == 1
    if is_one_class and DEFAULT_CLASS in (*classes, *truth.classes) and not is_dataset(data):
        return truth.classes
    spellings = {class_key(name): name for name in truth.classes}
    return tuple(spellings.get(class_key(name), name) for name in classes)


def _describe_machine(checkpoint: Path, device: str | None) -> str:
    """The host name stays out of the tables, since a laptop often has its owner's name."""
    name = f"machine {digest_of(platform.node(), 4)}"
    if is_exported(checkpoint):
        return f"{name} (exported, on the CPU)"
    from mmhen.engine.device import describe_device

    return f"{name} ({describe_device(device)})"


def trained_on(checkpoint: Path) -> Path:
    """The data set that a checkpoint or an exported model was trained on."""
    if is_exported(checkpoint):
        folder = Path(read_exported(checkpoint).card.data)
    elif is_run(checkpoint.parent):
        folder = Path(Run(checkpoint.parent).info["data"])
    elif card := peek_card(checkpoint):
        folder = Path(card.data)
    else:
        check_may_be_checkpoint(checkpoint)
        from mmhen.engine.checkpoint import read_checkpoint

        folder = Path(read_checkpoint(checkpoint)[0].data)
    check_data_exists(folder, checkpoint)
    return folder
