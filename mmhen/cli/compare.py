from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import say
from mmhen.cli.options import Device, Overwrite
from mmhen.cli.scores import Birds, Names, Split, show_table
from mmhen.errors import InputError


def command(
    rows: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]RUN_OR_RESULTS...",
            help="Runs that differ only in their seed make one row, and so do paths given the same NAME.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the tables and figures.")],
    data: Annotated[
        Path | None, typer.Option(help="The data set. By default the one the runs share.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="The row to compare with. By default the first.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SCORE", help="A row's score threshold. Runs have their own; results get 0.25."
        ),
    ] = None,
    image: Annotated[
        list[str] | None, typer.Option(help="A test image to show side by side. Repeat it for more.")
    ] = None,
    birds: Birds = None,
    names: Names = None,
    split: Split = "test",
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Put runs and other models' results into one table, with paired differences and figures for print.

    \b
    Example:
      mmhen compare work_dirs/lite YOLO11n=yolo/test/predictions.json --out comparison
    """
    from mmhen.evaluation.report.comparison import Comparison
    from mmhen.evaluation.report.scores import describe_test_set
    from mmhen.evaluation.rows import name_rows, row_named
    from mmhen.workflows.compare import compare

    sources = name_rows(rows)
    baseline = row_named(baseline, sources, "--baseline")
    scores = compare(
        sources,
        out,
        data=data,
        baseline=baseline,
        thresholds=dict(map(_parse_threshold, threshold or [])),
        birds=birds,
        names=names,
        images=image or [],
        split=split,
        device=device,
        overwrite=overwrite,
    )
    say(f"{describe_test_set(scores[baseline])}\n")
    show_table(Comparison(scores, baseline).overview(narrow=True))
    say(f"\nWrote {out / 'report.html'}, with table.md, table.csv, table.tex and figures/ beside it.")


def _parse_threshold(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        if name:
            return name, float(value)
    except ValueError:
        pass
    raise InputError(f"--threshold {text}: expected a row's name and a score, such as YOLO11n=0.3.")
