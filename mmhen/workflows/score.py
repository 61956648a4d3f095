"""`mmhen score`."""

from pathlib import Path

from mmhen.errors import InputError
from mmhen.evaluation.options import ScoreOptions
from mmhen.evaluation.results import score_results
from mmhen.evaluation.rows import is_model
from mmhen.evaluation.scores import Scores
from mmhen.io.labels.dataset import read_split
from mmhen.io.results import read_results
from mmhen.options import workflow
from mmhen.structures import LabelSet


@workflow(ScoreOptions)
def score(options: ScoreOptions) -> Scores:
    """Score any model's exported results, or a second person's labels, against a prepared data set.

    The threshold is never chosen on test data.

    Returns:
        The scores. `estimate` gives a metric with its 95% interval.

    Example:
        >>> scores = score("results.json", "data/hens", threshold=0.3)
        >>> 0 < scores.estimate("recall").value <= 1
        True
    """
    results = Path(options.results)
    if is_model(results):
        cause = "is a model, not its results. Score it with mmhen test."
        raise InputError(cause, code="unsupported", path=results)
    truth = read_labelled_split(Path(options.data), options.split)
    predictions = read_results(results, truth, Path(options.names) if options.names else None)
    return score_results(truth, predictions, options.split, options.threshold, options.birds)


def read_labelled_split(data: Path, split: str) -> LabelSet:
    """Refuses a split without images."""
    truth = read_split(data, split)
    if not truth.images:
        cause = f"has no {split} images. Label more, and run mmhen prepare again."
        raise InputError(cause, code="empty", path=data)
    return truth
