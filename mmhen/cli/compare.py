from collections.abc import Sequence
from pathlib import Path

from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.cli.label_flags import LABEL_FLAGS
from mmhen.cli.scores import show_table
from mmhen.errors import BadValueError
from mmhen.evaluation.options import CompareOptions


def _parse_thresholds(pairs: Sequence[str]) -> dict[str, float]:
    expected = "expected a row's name and a score, such as YOLO11n=0.3."
    thresholds = {}
    for pair in pairs:
        name, _, value = pair.rpartition("=")
        if not name:
            raise BadValueError(expected)
        try:
            thresholds[name] = float(value)
        except ValueError as error:
            raise BadValueError(expected) from error
    return thresholds


_FLAGS = {
    "baseline": Flag(metavar="NAME"),
    "thresholds": Flag("--threshold", "NAME=SCORE", parse_all=_parse_thresholds),
    "images": Flag("--image", "IMAGE", help="A test image to show side by side."),
    **LABEL_FLAGS,
}


@command_for(CompareOptions, {"rows": "RUN_OR_RESULTS..."}, _FLAGS)
def command(options: CompareOptions) -> None:
    """Compare runs and other models' results in one table, with paired differences and figures.

    \b
    Example:
      mmhen compare work_dirs/lite YOLO11n=yolo/test/predictions.json --out comparison
    """
    from mmhen.evaluation.report.comparison import Comparison
    from mmhen.evaluation.report.scores import describe_test_set
    from mmhen.evaluation.rows import find_row, name_rows
    from mmhen.workflows.compare import compare

    baseline = find_row(options.baseline, name_rows(options.rows), "baseline")
    scores = compare.run(options)
    say(f"{describe_test_set(scores[baseline])}\n")
    show_table(Comparison(scores, baseline).overview(narrow=True))
    report = Path(options.out, "report.html")
    say(f"\nWrote {report}, with table.md, table.csv, table.tex and figures/ beside it.")
