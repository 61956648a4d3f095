"""mmhen audit"""

from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.cli.label_options import stop_on_unreadable

_SHOWN = 10


def command(
    dataset: Annotated[Path, typer.Argument(help="A COCO or YOLO data set with its splits, ours or not.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where to show the pairs. By default a new folder in work_dirs/audit."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier audit in --out.")
    ] = False,
) -> None:
    """Find copies and near-duplicates across splits. Exits with 1 if there are any.

    Mirrored, shifted, resized, brightened and noisy copies count. A shared background does not.

    \b
    Example:
      mmhen audit data/hens
    """
    from mmhen.workflows.audit import PAGE, SHEET, audit

    result = audit(dataset, out, overwrite=overwrite)
    leaking = result.leaking
    print_table(
        ("Split", "Images", "In a leak"), [(split, n, leaking[split]) for split, n in result.images.items()]
    )
    if result.without_split:
        say(f"Images that are in no split were passed over: {result.without_split}.")
    say(result.verdict)
    for first, second, reason in result.leaks[:_SHOWN]:
        say(f"  {first.name} ({first.split}) and {second.name} ({second.split}): {reason}")
    if len(result.leaks) > _SHOWN:
        say(f"  and {len(result.leaks) - _SHOWN} more")
    if result.folder:
        say(f"Wrote {result.folder / PAGE}, which shows pairs side by side, and {SHEET} with all of them.")
    if result.leaks:
        say(f"For a split without leaks, run: mmhen prepare {dataset} --out DATASET")
    stop_on_unreadable(result.unreadable)
    raise typer.Exit(1 if result.leaks else 0)
