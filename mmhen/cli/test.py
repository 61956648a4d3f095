from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.options import Device, Overwrite
from mmhen.cli.scores import Birds, JsonFile, Split, print_scores, refuse_json_file, save_scores


def command(
    model: Annotated[
        Path, typer.Argument(help="A run folder, checkpoint or exported model; or a config, with CHECKPOINT.")
    ],
    checkpoint: Annotated[Path | None, typer.Argument(help="The checkpoint, after a config.")] = None,
    data: Annotated[Path | None, typer.Option(help="By default the data set that it was trained on.")] = None,
    json: JsonFile = None,
    birds: Birds = None,
    split: Split = "test",
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Score a model on the test split, with both papers' metrics.

    \b
    Example:
      mmhen test work_dirs/hens --json scores.json
    """
    from mmhen.workflows.test import test

    refuse_json_file(json, overwrite)
    config, model = (model, checkpoint) if checkpoint else (None, model)
    scores = test(model, data, config=config, split=split, birds=birds, device=device)
    print_scores(scores)
    save_scores(scores, json)
