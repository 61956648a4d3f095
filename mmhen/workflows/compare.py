"""`mmhen compare`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mmhen.evaluation.common_data import common_data
from mmhen.evaluation.comparison_folder import COMPARISON
from mmhen.evaluation.options import CompareOptions
from mmhen.evaluation.report.comparison import ComparisonReport, write_comparison
from mmhen.evaluation.row_scorer import score_rows
from mmhen.evaluation.rows import name_rows
from mmhen.evaluation.scores import Scores
from mmhen.evaluation.truth import read_truth
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import workflow
from mmhen.workflows.test import predict_split


@workflow(CompareOptions)
def compare(options: CompareOptions) -> dict[str, Scores]:
    """Score runs and results on one test set, and write tables and figures.

    `rows` may also map a row's name to its run folder or results, or to a list with one for each seed.

    Returns:
        Each row's scores, by its name.

    Example:
        >>> rows = compare({"ours": "work_dirs/hens", "YOLO": "results.json"}, "tables", data="data/hens")
        >>> gain = rows["YOLO"].difference(rows["ours"], "segm_AP")
        >>> gain.excludes_zero
        False
    """
    rows = name_rows(options.rows)
    paths = [path for seeds in rows.values() for path in seeds]
    data = Path(options.data) if options.data else common_data(paths, options.split)
    with OutputFolder(options.out, COMPARISON, overwrite=options.overwrite, inputs=[data, *paths]) as folder:
        # Saved predictions outlast an interrupted command only in a folder that has a manifest.
        folder.manifest.write(folder.path)
        report = build_report(rows, data, options, folder.work)
        write_comparison(report, folder.stage.path)
        folder.publish()
    return dict(report.comparison.rows)


def build_report(
    rows: Mapping[str, list[Path]], data: Path, options: CompareOptions, work: Path | None = None
) -> ComparisonReport:
    """Score the rows. Models that are not run folders save their progress in `work`."""
    truth = read_truth(data, options.split, options)
    predict = partial(
        predict_split, data=data, split=options.split, device=options.device, work=work, truth=truth
    )
    return score_rows(rows, data, truth, options, predict)
