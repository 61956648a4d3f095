"""`mmhen train`."""

import hashlib
import platform
import shutil
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import mmhen
from mmhen.engine import training
from mmhen.engine.config import (
    DEFAULT_CONFIG,
    data_folder,
    find_config,
    fit_to_data,
    inner_dataset,
    load_config,
)
from mmhen.engine.cost import available_memory, estimate_cost
from mmhen.engine.device import choose_device
from mmhen.engine.runner import BirdRunner
from mmhen.errors import InputError
from mmhen.imaging.fit import resized
from mmhen.io.dataset import read_dataset
from mmhen.io.files import file_digest, refuse_foreign_folder, write_text
from mmhen.io.image import read_image
from mmhen.io.run import RUN_FILE, Run, is_run
from mmhen.io.thermal.pictures import grey_range_of
from mmhen.progress import notice, spell_duration, track
from mmhen.report.curves import plot_history
from mmhen.structures import LabelSet

LONG_S = 86_400
SMALLEST_BIRD_PX = 20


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
) -> Run:
    """Train `config` (by default `lite`) on a prepared data set, and return the run folder.

    `weights` is a file, a Hugging Face name or "none". `resume` goes on with the run in `work_dir`, and
    needs the same arguments as the call that began it.
    """
    if epochs is not None and not epochs > 0:
        raise InputError(f"--epochs {epochs:g}: must be more than 0.")
    if resume and overwrite:
        raise InputError("--resume goes on with a run and --overwrite replaces it. Pass one of the two.")
    path, target = find_config(Path(config or DEFAULT_CONFIG)), choose_device(device)
    settings = load_config(path, cfg_options)
    folder = Path(data) if data else data_folder(settings)
    run = Run(Path(work_dir or Path("work_dirs") / path.stem))
    resuming = resume and is_run(run.folder)
    if not resuming:
        _refuse_earlier(run, overwrite, (folder, path))

    labels = read_dataset(folder)
    _refuse_unfit(labels, folder)
    settings = fit_to_data(settings, folder, epochs, labels)
    if amp and target.type == "cuda":
        settings.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    elif amp:
        notice("--amp speeds up a GPU only. Training in full precision.")
    asked = {
        "seed": seed,
        "weights_asked": weights,
        "data_digest": _digest(*(file.read_bytes() for file in sorted(folder.glob("annotations/*.json")))),
        # A run may be resumed after its data set has moved.
        "config_digest": _digest(
            repr(settings.to_dict()).replace(repr(folder.resolve().as_posix()), "").encode()
        ),
    }
    settings.randomness = {"seed": seed}
    if resuming:
        _refuse_other_settings(run, asked)
        if run.info["status"] == "finished":
            notice(f"{run.folder}: has already finished.")
            return run
    _check_cost(settings, device, train_all=weights == "none")
    _refuse_unreadable_images(labels)

    model = training.build_model(settings)
    if resuming and run.last.exists():
        card, state = training.restore(model, run)
    else:
        seen = tuple(file_digest(image.path) for image in labels.of_split("train").images)
        card, state = replace(training.new_card(path.stem, settings), seen=seen), None
        card = replace(card, grey_range=grey_range_of(labels))
        used = training.start(model, settings, weights, substitute_weights)
        notice(f"Starting weights: {used['source']}" + (f" ({used['note']})." if used["note"] else "."))
        # Only now that nothing more can be refused does an earlier run give way.
        if overwrite and is_run(run.folder):
            shutil.rmtree(run.folder)
        run.update(
            name=path.stem,
            config=path.resolve().as_posix(),
            data=card.data,
            classes=list(labels.classes),
            status="running",
            weights=used,
            device=str(target),
            versions=_versions(),
            **asked,
        )
        write_text(run.folder / "config.py", settings.pretty_text)

    runner = BirdRunner(model, settings, run, card, labels.of_split("val"), target, state)
    runner.fit(after_validation=lambda: plot_history(run.history(), run.curves))
    record = runner.folder_hook
    best = record.best_row()
    run.write_history(record.history)
    run.update(
        status="finished",
        data=folder.resolve().as_posix(),
        threshold=settings.get("score_threshold") or best["threshold"],
        best_iteration=best["iteration"],
        best_segm_AP=best["segm_AP"],
        stopped_early=runner.iter < runner.max_iters,
        train_seconds=round(record.seconds, 1),
    )
    return run


def _refuse_earlier(run: Run, overwrite: bool, inputs: tuple[Path, ...]) -> None:
    if is_run(run.folder) and not overwrite:
        raise InputError(
            f"{run.folder}: already holds a run. Pass --resume to go on with it, --work-dir for another "
            "folder, or --overwrite to replace it."
        )
    refuse_foreign_folder(run.folder, overwrite, RUN_FILE, inputs)


def _refuse_other_settings(run: Run, asked: Mapping[str, Any]) -> None:
    names = {
        "data_digest": "other labels",
        "seed": "another --seed",
        "weights_asked": "other --weights",
        "config_digest": "another config, --epochs, --amp or --cfg-options",
    }
    for key, name in names.items():
        if run.info[key] != asked[key]:
            raise InputError(
                f"{run.folder}: was begun with {name}. Resume with the first command, "
                "or use another --work-dir."
            )


def _refuse_unfit(labels: LabelSet, folder: Path) -> None:
    for split, name in ("train", "training"), ("val", "validation"):
        birds = [image.instances[~image.instances.ignored] for image in labels.of_split(split).images]
        if not any(map(len, birds)):
            raise InputError(f"{folder}: has no bird in its {name} split. Label more, and run mmhen prepare.")
        if not any(found.has_mask.any() for found in birds):
            raise InputError(
                f"{folder}: has boxes but no outlines in its {name} split. Draw some, or make them with "
                "mmhen prepare --masks-from-boxes."
            )


def _refuse_unreadable_images(labels: LabelSet) -> None:
    problems: list[str] = []
    for image in track([image for image in labels.images if image.split != "test"], "Checking images"):
        try:
            if read_image(image.path or Path(image.name)).shape[:2] != image.instances.size:
                problems.append(f"{image.path}: is not of the size that its labels state. Prepare it again.")
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)


def _check_cost(settings: Any, device: str | None, train_all: bool) -> None:
    cost, memory = estimate_cost(settings, device, train_all), available_memory(device)
    if cost.memory_bytes > 1.5 * memory:
        raise InputError(
            f"This config needs about {cost.memory_bytes / 2**30:.0f} GB of memory, and there are "
            f"{memory / 2**30:.0f}. Use a smaller one, or --cfg-options train_dataloader.batch_size=1."
        )
    if cost.seconds > LONG_S:
        notice(
            f"Warning: this config would take about {spell_duration(cost.seconds)} on this machine. "
            "Use a GPU, fewer --epochs, or the default config."
        )
    size = resized(inner_dataset(settings.test_dataloader).pipeline, settings.image_size)
    if (side := settings.bird_sizes[0] * max(size) / max(settings.image_size)) < SMALLEST_BIRD_PX:
        notice(
            f"Warning: at this config's input size a typical bird is {side:.0f} px long, too small to "
            "outline well. Cut the frames up with mmhen prepare --tile."
        )


def _digest(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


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
