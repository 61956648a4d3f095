"""One training, from its checks to its finished run folder."""

import platform
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from mmengine import Config

import mmhen
from mmhen.engine import checks, config_checks, distributed, run_settings
from mmhen.engine.build import build_model, new_card, restore_training
from mmhen.engine.cfg_options import idle_options
from mmhen.engine.config import DEFAULT_CONFIG, data_folder, fit_to_data, load_config
from mmhen.engine.device import announce_device
from mmhen.engine.partial import LabelPlan, fit_to_partial_labels
from mmhen.engine.plain_runner.config import for_plain_runner
from mmhen.engine.progress_hook import ProgressHook, ProgressMaker
from mmhen.engine.record import new_record
from mmhen.engine.runner import BirdRunner
from mmhen.engine.seen import with_seen
from mmhen.engine.weights.default_config import default_config
from mmhen.engine.weights.start import start_from_weights
from mmhen.errors import InputError, Problem, option_name
from mmhen.evaluation.options import Labelled
from mmhen.evaluation.report.curves import plot_history
from mmhen.evaluation.unlabelled import unlabelled_places
from mmhen.io.digest import digest_of, file_digest
from mmhen.io.files import write_text
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.labels.grey_range import grey_range_of
from mmhen.io.model.configs import find_config
from mmhen.jobs.run import CONFIG, CURVES, LAST, Run, check_run_folder, is_run
from mmhen.progress import notice
from mmhen.structures import LabelSet

# Runs that differ only in these are runs of one config.
_NOT_IN_DIGEST = ("randomness", "work_dir", "resume", "experiment_name")


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    """The values of `TrainOptions`, which cannot lie in this package because importing it loads torch."""

    config: Path | None
    data: Path | None
    work_dir: Path | None
    weights: str | None
    substitute_weights: bool
    labelled: Labelled | None
    epochs: float | None
    seed: int | None
    amp: bool
    auto_scale_lr: bool
    cfg_options: Mapping[str, Any] | None
    device: str | None
    launcher: str | None
    resume: bool | Path | str
    overwrite: bool


@dataclass(frozen=True)
class _Plan:
    """A training that has passed its checks."""

    run: Run
    config_path: Path
    config: Config
    data: Path
    labels: LabelSet
    label_plan: LabelPlan
    image_digests: tuple[str, ...]
    fingerprint_fields: dict[str, Any]
    """The fields of run.json that a resume must match."""
    log_interval: int
    finished: bool
    from_checkpoint: bool


def run_training(request: TrainingRequest, progress: ProgressMaker = ProgressHook) -> Run:
    """Train in this process, together with the launcher's other processes if there are any."""
    with distributed.process_group(request.launcher, request.device) as device, ExitStack() as stack:
        plan = _plan(request, device, stack)
        cause = (
            "the processes do not all see the same run, data set and options. Give each process the same "
            "command, and use folders that every machine can read."
        )
        distributed.check_same_on_all_ranks(
            (plan.fingerprint_fields, plan.finished, plan.from_checkpoint),
            Problem(cause, code="mismatch", path=plan.run.folder),
        )
        if plan.finished:
            notice(f"{plan.run.folder}: has already finished.")
        else:
            announce_device(device, request.device)
            _train(plan, request, device, progress)
    return plan.run


def _plan(request: TrainingRequest, device: torch.device, stack: ExitStack) -> _Plan:
    """Check all that can be checked before a file is written. `stack` gets the run folder's lock."""
    is_main = distributed.is_main_process()
    # Taking the lock completes a save that a kill cut short, so the other processes look only afterwards.
    with distributed.sync_errors():
        config_path = find_config(request.config or default_config(request.weights))
        stated = load_config(config_path, request.cfg_options)
        data = request.data or data_folder(stated)
        name = (request.config or DEFAULT_CONFIG).stem
        run = _find_run(request, Path(stated.get("work_dir") or Path("work_dirs", name)))
        labels = read_dataset(data)
        if is_main:
            stack.enter_context(run.locked())
    with distributed.sync_errors():
        asked_to_resume = request.resume or (stated.get("resume") and not request.overwrite)
        resuming = bool(asked_to_resume) and is_run(run.folder)
        if is_main and not resuming:
            check_run_folder(run, request.overwrite, (data, config_path))
        checks.check_labels(labels, data)
        config = _fit_config(request, stated, config_path, data, labels, resuming)
        seed = run_settings.choose_seed(stated, request.seed)
        label_plan = fit_to_partial_labels(config, labels, request.labelled)
        if request.amp and device.type == "cuda":
            config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
        elif request.amp:
            notice(f"{option_name('amp', True)} speeds up a GPU only. Training will use full precision.")
        image_digests = tuple(file_digest(image.path) for image in labels.of_split("train").images)
        fields = _fingerprint_fields(request, seed, config, data, image_digests)
        if resuming:
            checks.check_resumable(run, fields, _config_digest(config.to_dict(), data))
        for key, section in run_settings.run_settings(stated, seed).items():
            config[key] = section
        log_interval = run_settings.log_interval(stated)
        finished = resuming and run.info["status"] == "finished"
        if is_main and not finished:
            checks.check_parts(config)
            checks.check_cost(config, request.device, train_all=request.weights == "none")
            checks.check_images(labels)
    from_checkpoint = resuming and run.last.exists()
    return _Plan(
        run,
        config_path,
        config,
        data,
        labels,
        label_plan,
        image_digests,
        fields,
        log_interval,
        finished,
        from_checkpoint,
    )


def _find_run(request: TrainingRequest, default: Path) -> Run:
    if isinstance(request.resume, bool):
        return Run(request.work_dir or default)
    path = Path(request.resume)
    if not path.exists():
        raise InputError("does not exist.", code="not_found", path=path, option="resume")
    folder = path.parent if path.name == LAST else path
    if not is_run(folder):
        cause = (
            f"is neither a run folder nor its {LAST}, which is the only checkpoint with the optimiser's "
            f"state. To start a new run from these weights, pass {option_name('weights')}."
        )
        raise InputError(cause, code="unsupported", path=path, option="resume")
    if request.work_dir and request.work_dir.resolve() != folder.resolve():
        cause = (
            f"a run can be resumed only in its own folder. Leave {option_name('work_dir')} out, or copy the "
            "run there."
        )
        raise InputError(cause, code="conflict", path=path, option="resume")
    return Run(folder)


def _fit_config(
    request: TrainingRequest, stated: Config, path: Path, data: Path, labels: LabelSet, resuming: bool
) -> Config:
    """Fit the config to the data, after naming each setting that would have no effect."""

    def check(problems: list[Problem]) -> None:
        if problems and not resuming:
            raise InputError(*problems)
        # mmhen 0.1.0 took these in silence, and its runs must go on with the same config.
        for problem in problems:
            notice(f"Warning: {problem}")

    in_file = load_config(path) if request.cfg_options else stated
    check([*config_checks.unused_variables(in_file, path), *config_checks.unsupported_settings(stated, path)])
    processes = distributed.world_size()
    fit = partial(fit_to_data, folder=data, epochs=request.epochs, labels=labels, processes=processes)
    check(list(idle_options(path, request.cfg_options or {}, fit)))
    if replaced := config_checks.replaced_settings(stated):
        notice(f"mmhen uses its own settings in place of {', '.join(replaced)}.")
    config = fit(stated)
    if scaling := run_settings.rate_scaling(
        stated, request.auto_scale_lr, in_file.train_dataloader.batch_size
    ):
        config.auto_scale_lr = scaling
        factor = processes * config.train_dataloader.batch_size / scaling["base_batch_size"]
        notice(f"The learning rate is multiplied by {factor:g}, to suit the number of images in a step.")
    return config


def _train(plan: _Plan, request: TrainingRequest, device: torch.device, progress: ProgressMaker) -> None:
    """The runner lives only in here, since it must be gone before the process group ends."""
    run = plan.run
    state = None
    with distributed.sync_errors():
        model = build_model(plan.config)
        if plan.from_checkpoint:
            card, state = restore_training(model, run)
        else:
            card = new_card(plan.config_path.stem, plan.config)
            card = replace(card, grey_range=grey_range_of(plan.labels))
            weights = start_from_weights(model, plan.config, request.weights, request.substitute_weights)
            card, weights = with_seen(card, weights, plan.config, plan.labels, plan.image_digests)
            card = replace(card, training=new_record(plan.labels, plan.label_plan, weights.source))
            notice(f"Starting weights: {weights.source}" + (f" ({weights.note})." if weights.note else "."))
    with distributed.sync_errors():
        # An earlier run is removed only now, when every check has passed.
        if distributed.is_main_process() and not plan.from_checkpoint:
            _begin(plan, asdict(weights), device)
    if (processes := distributed.world_size()) > 1:
        batch = plan.config.train_dataloader.batch_size
        notice(
            f"Each of the {processes} processes takes {batch} of the {processes * batch} images in a step."
        )
    runner = BirdRunner(model, plan.config, run, card, plan.labels.of_split("val"), device, state)
    for note in plan.label_plan.notes:
        notice(note)
    if "val" in plan.label_plan.partial_splits:
        metric = runner.val_evaluator.metrics[0]
        metric.unlabelled = unlabelled_places(metric.truth, teacher=plan.labels.of_split("train"))
    runner.fit(lambda: _write_curves(runner), plan.log_interval, progress)
    with distributed.sync_errors():
        if distributed.is_main_process():
            _finish(runner, plan.data)


def _begin(plan: _Plan, weights: dict[str, Any], device: torch.device) -> None:
    plan.run.begin(
        name=plan.config_path.stem,
        config=plan.config_path.resolve().as_posix(),
        data=plan.data.resolve().as_posix(),
        classes=list(plan.labels.classes),
        labels=asdict(plan.label_plan),
        weights=weights,
        device=str(device),
        versions=_versions(),
        **plan.fingerprint_fields,
    )
    plan.run.write_report(CONFIG, partial(write_text, text=for_plain_runner(plan.config).pretty_text))


def _finish(runner: BirdRunner, data: Path) -> None:
    hook = runner.folder_hook
    best = hook.best_row()
    # A run that was killed just after its last checkpoint has neither of these yet.
    runner.run.write_history(hook.history)
    _write_curves(runner)
    runner.run.update(
        status="finished",
        data=data.resolve().as_posix(),
        threshold=runner.cfg.get("score_threshold") or best["threshold"],
        best_iteration=best["iteration"],
        best_segm_AP=best["segm_AP"],
        stopped_early=runner.iter < runner.max_iters,
        train_seconds=round(hook.seconds, 1),
    )


def _write_curves(runner: BirdRunner) -> None:
    history = pd.DataFrame(runner.folder_hook.history, dtype=float)
    runner.run.write_report(CURVES, partial(plot_history, history))


def _fingerprint_fields(
    request: TrainingRequest, seed: int, config: Config, data: Path, image_digests: tuple[str, ...]
) -> dict[str, Any]:
    contents = {
        "data_digest": " ".join(map(file_digest, sorted(data.glob("annotations/*.json")))),
        "images_digest": " ".join(image_digests),
    }
    settings = {"seed": seed, "weights_asked": request.weights, "processes": distributed.world_size()}
    digests = {name: digest_of(text, 64) for name, text in contents.items()}
    content = {key: value for key, value in config.to_dict().items() if key not in _NOT_IN_DIGEST}
    return settings | digests | {"config_digest": _config_digest(content, data)}


def _config_digest(content: dict[str, Any], data: Path) -> str:
    # A run may be resumed after its data set has moved.
    text = repr(content).replace(repr(data.resolve().as_posix()), "")
    # mmhen 0.1.0 had YOLACT's heads under MMDetection's names.
    return digest_of(text.replace("'BirdYOLACT", "'YOLACT"), 64)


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
