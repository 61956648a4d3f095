"""`mmhen test`."""

import platform
from dataclasses import replace
from pathlib import Path

from mmhen.evaluation.common_data import check_data_exists
from mmhen.evaluation.options import TestOptions
from mmhen.evaluation.prediction_cache import cache_name, cached_predictions
from mmhen.evaluation.predictions import SplitPredictions, SplitPredictor, check_not_trained_on
from mmhen.evaluation.scorer import score
from mmhen.evaluation.scores import Scores
from mmhen.io.digest import digest_of
from mmhen.io.labels.grey_range import check_grey_range
from mmhen.io.model.exported import is_exported, read_exported
from mmhen.jobs.run import Run, find_checkpoint, is_run
from mmhen.options import workflow
from mmhen.workflows.models import load_model
from mmhen.workflows.score import read_labelled_split


@workflow(TestOptions)
def test(options: TestOptions) -> Scores:
    """Score a model on a data set, with both papers' metrics.

    A run folder keeps its predictions, so a second call is fast, and an interrupted call goes on.

    Returns:
        The scores. `estimate` gives a metric with its 95% interval.

    Example:
        >>> value, low, high, _ = test("work_dirs/hens", "data/hens").estimate("segm_AP")
        >>> 0 < value < 1
        True
    """
    data = Path(options.data) if options.data else None
    config = Path(options.config) if options.config else None
    found = predict_split(Path(options.model), data, options.split, options.device, config)
    scores = score(found.truth, found.predictions, found.threshold, options.birds, found.ms_per_image)
    return replace(scores, timed_on=(found.timed_on,))


def predict_split(
    model: Path,
    data: Path | None = None,
    split: str = "test",
    device: str | None = None,
    config: Path | None = None,
    *,
    work: Path | None = None,
) -> SplitPredictions:
    """A run folder keeps the result under `predictions/`, and reuses it while nothing has changed.

    A checkpoint or an exported model has no such place. It saves its progress in `work`, if that is given.
    """
    checkpoint = find_checkpoint(model)
    folder = data or trained_on(checkpoint)
    truth = read_labelled_split(folder, split)

    def make_predictor(chunks: Path | None) -> SplitPredictor:
        detector = load_model(checkpoint, device=device, config=config)
        check_grey_range(truth, detector.card.grey_range, folder)
        if split != "train":
            check_not_trained_on(detector.card, model, truth, folder)
        return SplitPredictor(detector, truth, _describe_machine(checkpoint, device), chunks)

    if config or not (is_run(model) or work):
        return make_predictor(None).run()
    name = cache_name(checkpoint, folder, split, truth)
    if work and not is_run(model):
        return make_predictor(work / name).run()
    return cached_predictions(model / "predictions" / name, truth, make_predictor)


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
    else:
        from mmhen.engine.checkpoint import read_checkpoint

        folder = Path(read_checkpoint(checkpoint)[0].data)
    check_data_exists(folder, checkpoint)
    return folder
