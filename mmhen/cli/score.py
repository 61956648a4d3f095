from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.options import Overwrite
from mmhen.cli.scores import Birds, JsonFile, Names, Split, print_scores, refuse_json_file, save_scores


def command(
    results: Annotated[
        Path,
        typer.Argument(
            help="Ultralytics' predictions.json or folder of label files, COCO results, or labels."
        ),
    ],
    data: Annotated[Path, typer.Option(help="The prepared data set.")],
    json: JsonFile = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="The model's score threshold, for precision, recall and F1. By default 0.25; "
            "with --split val, the one of best F1."
        ),
    ] = None,
    birds: Birds = None,
    names: Names = None,
    split: Split = "test",
    overwrite: Overwrite = False,
) -> None:
    """Score another model's results, or a second person's labels, as mmhen test scores ours.

    \b
    Example:
      mmhen score yolo/test/predictions.json --data data/hens --json yolo.json
    """
    from mmhen.workflows.score import score

    refuse_json_file(json, overwrite)
    scores = score(results, data, split=split, threshold=threshold, birds=birds, names=names)
    print_scores(scores)
    save_scores(scores, json)
