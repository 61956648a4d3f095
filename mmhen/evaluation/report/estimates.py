"""Metrics and their intervals as the text of a table's cell."""

from mmhen.evaluation.intervals import Estimate
from mmhen.report.cells import format_number

_TITLES = {"precision": "Precision", "recall": "Recall", "specificity": "Specificity", "accuracy": "Accuracy"}


def metric_title(metric: str) -> str:
    title = _TITLES.get(metric, metric).replace("AP11", "11-point AP")
    return title.replace("segm_", "Mask ").replace("bbox_", "Box ")


def interval_text(estimate: Estimate, form: str = ".3f") -> str:
    return "" if estimate.low is None else f"{estimate.low:{form}} to {estimate.high:{form}}"


def estimate_cell(estimate: Estimate) -> str:
    """The figure and its standard deviation over seeds, with its interval on a second line."""
    seed_sd = "" if estimate.seed_sd is None else f" ± {estimate.seed_sd:.3f}"
    return _with_interval_below(format_number(estimate.value) + seed_sd, interval_text(estimate))


def difference_cell(difference: Estimate) -> str:
    """A star marks a difference whose interval leaves out 0."""
    star = "*" if difference.excludes_zero else ""
    return _with_interval_below(
        format_number(difference.value, "+z.3f") + star, interval_text(difference, "+z.3f")
    )


def _with_interval_below(figure: str, interval: str) -> str:
    return f"{figure}\n({interval})" if interval else figure
