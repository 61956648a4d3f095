"""`mmhen train`."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from mmhen.evaluation.options import LabelledOptions
from mmhen.io.labels.dataset import check_has_split
from mmhen.io.model.configs import find_config
from mmhen.jobs.options import ResumeOptions
from mmhen.jobs.run import Run, check_run_folder, is_run
from mmhen.options import PathLike, Positive, option, workflow


class TrainOptions(LabelledOptions, ResumeOptions):
    config: PathLike | None = option(
        "A config file, or the name of one that comes with mmhen. The default is lite.",
        default=None,
        kw_only=False,
    )
    data: PathLike | None = option("A data set that mmhen prepare wrote.", default=None, kw_only=False)
    work_dir: PathLike | None = option(
        "The run folder to write. The default is the one that the config names, or else work_dirs/CONFIG.",
        default=None,
        kw_only=False,
    )
    weights: str | None = option(
        "The starting weights, as a file, a run folder or a Hugging Face name. Give none for random weights.",
        default=None,
    )
    substitute_weights: bool = option(
        "If the config's weights cannot be downloaded, use the most similar weights that are available.",
        default=False,
    )
    epochs: Positive | None = option(
        "The length of the training, in epochs. The learning rate schedule is adjusted to it.", default=None
    )
    seed: Annotated[int, Meta(ge=0, le=2**31)] | None = option(
        "The seed of the random numbers. The default is the config's randomness.seed, or 0.", default=None
    )
    amp: bool = option("Train in mixed precision, on a GPU.", default=False)
    auto_scale_lr: bool = option(
        "Scale the learning rate with the number of images in a step, as in MMDetection.", default=False
    )
    resume: bool | PathLike = option(  # type: ignore[assignment]
        "Continue a run that was interrupted. You may name its folder or its last.pth.", default=False
    )
    cfg_options: Mapping[str, Any] | None = option(
        "Change keys of the config, as in MMDetection: train_dataloader.batch_size=2.", default=None
    )
    device: str | None = option(
        "The device on which to train. The default is CUDA if there is a GPU.", default=None
    )
    launcher: Literal["none", "pytorch", "slurm", "mpi"] | None = option(
        "The launcher that started the processes. The default is pytorch under torchrun, and otherwise none.",
        default=None,
    )


@workflow(TrainOptions)
def train(options: TrainOptions) -> Run:
    """Train a model on a prepared data set.

    To resume a run, give the same arguments as the call that started it.

    Returns:
        The run folder, with its checkpoints, its history and the content of run.json.

    Example:
        >>> short = {"train_cfg.max_iters": 2}
        >>> run = train("tiny.py", "data/hens", "work_dirs/short", cfg_options=short)
        >>> run.info["status"], run.best.name
        ('finished', 'best.pth')
    """
    # A launcher's processes must fail together, so they check only once they have met.
    if options.launcher in (None, "none") and "RANK" not in os.environ:
        _check_paths(options)

    from mmhen.engine.training import TrainingRequest, run_training

    values = {field.name: getattr(options, field.name) for field in fields(TrainingRequest)}
    return run_training(TrainingRequest(**values))


def _check_paths(options: TrainOptions) -> None:
    """The commonest mistakes, which are refused before torch is imported."""
    if options.config:
        find_config(Path(options.config))
    if options.data:
        check_has_split(Path(options.data), "train")
    # A config may itself ask to resume.
    may_resume = options.resume or options.config or "resume" in (options.cfg_options or {})
    if options.work_dir and is_run(Path(options.work_dir)) and not (may_resume or options.overwrite):
        check_run_folder(Run(Path(options.work_dir)), overwrite=False, inputs=())
