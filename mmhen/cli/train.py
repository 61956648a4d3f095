import os

import click

from mmhen.cli.builder import command_for
from mmhen.cli.cfg_options import CFG_OPTIONS
from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.progress import format_duration
from mmhen.workflows.train import TrainOptions, train

# torch.distributed.launch, which MMDetection's scripts use, passes it.
_LOCAL_RANK = click.Option(["--local-rank", "--local_rank"], type=int, hidden=True)


@command_for(
    TrainOptions,
    {"config": "[CONFIG]"},
    {"work_dir": Flag(metavar="DIR"), "cfg_options": CFG_OPTIONS},
    extra=[_LOCAL_RANK],
)
def command(options: TrainOptions, local_rank: int | None) -> None:
    """Train a model on a prepared data set.

    \b
    Example:
      mmhen train --data data/hens --work-dir work_dirs/hens
    """
    # With several processes, PyTorch would warn of an option that our models need.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    from mmhen.report.cells import format_number

    run = train.run(options)
    # Every launcher sets RANK. Only the main process prints.
    if os.environ.get("RANK", "0") != "0":
        return
    info = run.info
    stop = ", and stopped when validation no longer improved" if info["stopped_early"] else ""
    say(f"Trained for {format_duration(info['train_seconds'])}{stop}.")
    precision = format_number(info["best_segm_AP"])
    say(f"Kept step {info['best_iteration']}, with a validation mask AP of {precision}.")
    if "val" in info.get("labels", {}).get("partial_splits", ()):
        say("That AP is of the labelled birds alone. To know it for all, label every bird in a few frames.")
    say(f"Wrote {run.folder}: best.pth, last.pth, curves.png, history.csv, config.py and run.json.")
    say(f'Next: mmhen test "{run.folder}"')
