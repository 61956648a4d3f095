"""`mmhen train`."""

import hashlib
import platform
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import mmhen
from mmhen.engine import checks, distributed, training
from mmhen.engine.config import DEFAULT_CONFIG, data_folder, find_config, fit_to_data, load_config
from mmhen.engine.runner import BirdRunner
from mmhen.errors import InputError
from mmhen.evaluation.report.curves import plot_history
from mmhen.io.atomic import remove_partials
from mmhen.io.digest import file_digest
from mmhen.io.files import write_text
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.labels.grey_range import grey_range_of
from mmhen.jobs.run import Run, is_run
from mmhen.progress import notice


def train(
    config: Path | str | None = None,
    data: Path | str | None = None,
    work_dir: Path | str | None = None,
    *,
    weights: str | None = None,
    substitute_weights: bool = False,
    epochs: float | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    amp: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
    device: str | None = None,
    launcher: str | None = None,
) -> Run:
    """Train `config` (by default `lite`) on a prepared data set, and return the run folder.

    `weights` is a file, a Hugging Face name or "none". `resume` goes on with the run in `work_dir`, and
    needs the same arguments as the call that began it. `launcher` is one of MMEngine's, and under torchrun
    "pytorch" by default.
    """
    if epochs is not None and not 0 < epochs < float("inf"):
        raise InputError(f"--epochs {epochs:g}: must be more than 0.")
    if resume and overwrite:
        raise InputError("--resume goes on with a run and --overwrite replaces it. Pass one of the two.")
    with distributed.process_group(launcher, device) as target, ExitStack() as held:
        first = distributed.is_main_process()
        processes = distributed.world_size()
        # Nothing is written before every process has looked at the run folder.
        with distributed.sync_errors():
            path = find_config(Path(config or DEFAULT_CONFIG))
            settings = load_config(path, cfg_options)
            folder = Path(data) if data else data_folder(settings)
            run = Run(Path(work_dir or Path("work_dirs") / path.stem))
            labels = read_dataset(folder)
            if first:
                held.enter_context(run.locked())
            resuming = resume and is_run(run.folder)
            if not resuming:
                checks.refuse_earlier(run, overwrite, (folder, path))
            checks.refuse_unfit(labels, folder)
            settings = fit_to_data(settings, folder, epochs, labels, processes)
            if amp and target.type == "cuda":
                settings.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
            elif amp:
                notice("--amp speeds up a GPU only. Training in full precision.")
            seen = tuple(file_digest(image.path) for image in labels.of_split("train").images)
            asked = {"seed": seed, "weights_asked": weights, "processes": processes}
            asked |= _digests(settings, folder, seen)
            settings.randomness = {"seed": seed}
            if resuming:
                checks.refuse_other_settings(run, asked)
            finished = resuming and run.info["status"] == "finished"
            if first and not finished:
                checks.check_cost(settings, device, train_all=weights == "none")
                checks.refuse_unreadable_images(labels)
        distributed.check_same_on_all_ranks(
            (asked, finished, resuming and run.last.exists()),
            f"{run.folder}: the processes do not all see the same run, data set and options. Give each the "
            "same command, and folders that every machine has.",
        )
        if finished:
            notice(f"{run.folder}: has already finished.")
            return run

        with distributed.sync_errors():
            model = training.build_model(settings)
            state = None
            if resuming and run.last.exists():
                card, state = training.restore_training(model, run)
            else:
                card = training.new_card(path.stem, settings)
                card = replace(card, seen=seen, grey_range=grey_range_of(labels))
                used = training.load_initial_weights(model, settings, weights, substitute_weights)
                notice(
                    f"Starting weights: {used['source']}" + (f" ({used['note']})." if used["note"] else ".")
                )
        with distributed.sync_errors():
            if first and state is None:
                # Only now that nothing more can be refused does an earlier run give way.
                run.begin(
                    name=path.stem,
                    config=path.resolve().as_posix(),
                    data=card.data,
                    classes=list(labels.classes),
                    weights=used,
                    device=str(target),
                    versions=_versions(),
                    **asked,
                )
                write_text(run.folder / "config.py", settings.pretty_text)
            elif first:
                remove_partials(run.folder)
        if processes > 1:
            batch = settings.train_dataloader.batch_size
            notice(f"Each of {processes} processes takes {batch} of a step's {processes * batch} images.")

        _fit(BirdRunner(model, settings, run, card, labels.of_split("val"), target, state), folder)
    return run


def _fit(runner: BirdRunner, data: Path) -> None:
    """The runner must be gone before the processes part."""
    run = runner.run
    runner.fit(after_validation=lambda: plot_history(run.history(), run.curves))
    with distributed.sync_errors():
        if distributed.is_main_process():
            _finish(run, runner, data)


def _finish(run: Run, runner: BirdRunner, data: Path) -> None:
    record = runner.folder_hook
    best = record.best_row()
    # A run that was killed just after its last checkpoint has neither yet.
    run.write_history(record.history)
    plot_history(run.history(), run.curves)
    run.update(
        status="finished",
        data=data.resolve().as_posix(),
        threshold=runner.cfg.get("score_threshold") or best["threshold"],
        best_iteration=best["iteration"],
        best_segm_AP=best["segm_AP"],
        stopped_early=runner.iter < runner.max_iters,
        train_seconds=round(record.seconds, 1),
    )


def _digests(settings: Any, folder: Path, seen: tuple[str, ...]) -> dict[str, str]:
    contents = {
        "data_digest": " ".join(map(file_digest, sorted(folder.glob("annotations/*.json")))),
        "images_digest": " ".join(seen),
        # A run may be resumed after its data set has moved.
        "config_digest": repr(settings.to_dict()).replace(repr(folder.resolve().as_posix()), ""),
    }
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in contents.items()}


def _versions() -> dict[str, str]:
    distributions = packages_distributions()
    modules = ("torch", "torchvision", "timm", "mmdet", "mmcv", "mmengine", "numpy", "pycocotools")
    found = {name: version(name) for module in modules for name in distributions.get(module, [])}
    return {
        "mmhen": mmhen.__version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        **found,
    }
