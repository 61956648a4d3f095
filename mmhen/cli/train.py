import os
from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import say
from mmhen.cli.options import CfgOptions, Device, Overwrite, parse_cfg_options
from mmhen.progress import format_duration


def command(
    config: Annotated[Path | None, typer.Argument(help="A config file or its name. By default lite.")] = None,
    data: Annotated[Path | None, typer.Option(help="A data set that mmhen prepare wrote.")] = None,
    work_dir: Annotated[
        Path | None, typer.Option(help="The run folder. By default work_dirs/CONFIG.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="Start from a file, a run, a Hugging Face name, or none for random.")
    ] = None,
    substitute_weights: Annotated[
        bool,
        typer.Option("--substitute-weights", help="If the config's weights can't be had, take the nearest."),
    ] = False,
    epochs: Annotated[float | None, typer.Option(help="Length of the run. The schedule follows it.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Seed of all that is random.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run.")] = False,
    overwrite: Overwrite = False,
    amp: Annotated[bool, typer.Option("--amp", help="Mixed precision, on a GPU.")] = False,
    cfg_options: CfgOptions = None,
    device: Device = None,
    launcher: Annotated[
        str | None,
        typer.Option(
            metavar="none|pytorch|slurm|mpi", help="What started the processes. torchrun needs no naming."
        ),
    ] = None,
    # torch.distributed.launch, which MMDetection's scripts use, passes it.
    local_rank: Annotated[int, typer.Option("--local-rank", "--local_rank", hidden=True)] = 0,
) -> None:
    """Train a model on a prepared data set.

    \b
    Example:
      mmhen train --data data/hens --work-dir work_dirs/hens
    """
    # With several processes, PyTorch would warn of an option that our models need.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    from mmhen.report.cells import format_number
    from mmhen.workflows.train import train

    run = train(
        config,
        data,
        work_dir,
        weights=weights,
        substitute_weights=substitute_weights,
        epochs=epochs,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
        amp=amp,
        cfg_options=parse_cfg_options(cfg_options),
        device=device,
        launcher=launcher,
    )
    # Every launcher sets it, and one process speaks for all.
    if os.environ.get("RANK", "0") != "0":
        return
    info = run.info
    stop = ", and stopped when validation no longer improved" if info["stopped_early"] else ""
    say(f"Trained for {format_duration(info['train_seconds'])}{stop}.")
    say(
        f"Kept step {info['best_iteration']}, with a validation mask AP of {format_number(info['best_segm_AP'])}."
    )
    say(f"Wrote {run.folder}: best.pth, last.pth, curves.png, history.csv, config.py and run.json.")
    say(f'Next: mmhen test "{run.folder}"')
