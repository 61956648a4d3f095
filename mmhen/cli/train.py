import os
from pathlib import Path
from typing import Any

import click

from mmhen.cli.builder import command_for
from mmhen.cli.cfg_options import CFG_OPTIONS, quieten_torch
from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.progress import format_duration
from mmhen.workflows.train import TrainOptions, train

# torch.distributed.launch, which MMDetection's scripts use, passes it.
_LOCAL_RANK = click.Option(["--local-rank", "--local_rank"], type=int, hidden=True)
_RESUME = click.Option(
    ["--resume", "resume_from"],
    is_flag=False,
    flag_value="auto",
    metavar="[PATH]",
    help="Continue a run that was interrupted. PATH is its folder or its last.pth.",
)


def _read_resume(values: dict[str, Any]) -> None:
    if (given := values.pop("resume_from")) is None:
        return
    values["resume"] = given == "auto" or Path(given)
    # In `train --resume lite`, the word is the config.
    is_config = given.endswith(".py") or (given.isidentifier() and not Path(given).is_dir())
    if given != "auto" and is_config and values["config"] is None:
        values.update(config=given, resume=True)


@command_for(
    TrainOptions,
    {"config": "[CONFIG]"},
    {"work_dir": Flag(metavar="DIR"), "cfg_options": CFG_OPTIONS, "resume": None},
    extra=[_RESUME, _LOCAL_RANK],
    adjust=_read_resume,
)
def command(options: TrainOptions, local_rank: int | None) -> None:
    """Train a model on a prepared data set.

    \b
    Example:
      mmhen train --data data/hens --work-dir work_dirs/hens
    """
    quieten_torch()
    from mmhen.report.cells import format_number

    run = train.run(options)
    # Every launcher sets RANK. Only the main process prints.
    if os.environ.get("RANK", "0") != "0":
        return
    info = run.info
    stop = ", and stopped when validation no longer improved" if info["stopped_early"] else ""
    say(f"Trained for {format_duration(info['train_seconds'])}{stop}.")
    precision = format_number(info["best_segm_AP"])
    say(f"Kept the model from step {info['best_iteration']}, which has a validation mask AP of {precision}.")
    if "val" in info.get("labels", {}).get("partial_splits", ()):
        say(
            "That AP covers only the labelled birds. To measure it for all birds, label every bird in a "
            "few frames."
        )
    files = "best.pth, last.pth, curves.png, history.csv, scalars.json, config.py and run.json"
    say(f"Wrote {run.folder}: {files}.")
    say(f'Next: mmhen test "{run.folder}"')
