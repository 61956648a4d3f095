"""`mmhen score`."""

from pathlib import Path

from mmhen.errors import InputError
from mmhen.evaluation.options import ScoreOptions
from mmhen.evaluation.partial_labels import find_partial_labels
from mmhen.evaluation.results import score_results
from mmhen.evaluation.rows import is_model
from mmhen.evaluation.scores import Scores
from mmhen.evaluation.truth import notes_on_cages, read_truth
from mmhen.io.results import read_results
from mmhen.options import workflow


@workflow(ScoreOptions)
def score(options: ScoreOptions) -> Scores:
    """Score any model's exported results, or a second person's labels, against a data set or plain labels.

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
        cause = "is a model, not a file of results. Score it with mmhen test."
        raise InputError(cause, code="unsupported", path=results)
    data = Path(options.data)
    truth = read_truth(data, options.split, options)
    predictions = read_results(results, truth, Path(options.names) if options.names else None)
    partial = find_partial_labels(truth, options.labelled)
    scores = score_results(truth, predictions, options.split, options.threshold, options.birds, partial)
    return scores.with_notes(*notes_on_cages(truth, data, options.split))
