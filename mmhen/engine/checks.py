"""The checks and warnings before the first step of a training."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import HOOKS, LOG_PROCESSORS, OPTIM_WRAPPERS, OPTIMIZERS, PARAM_SCHEDULERS, TRANSFORMS
from mmengine import Config

from mmhen.engine.config import inner_dataset
from mmhen.engine.cost import available_memory, estimate_cost
from mmhen.errors import InputError, Problem, option_name
from mmhen.imaging.fit import resized_size
from mmhen.io.image import read_image
from mmhen.jobs.fingerprint import Fingerprint
from mmhen.jobs.run import Run
from mmhen.progress import format_duration, notice, with_progress
from mmhen.structures import SPLITS, LabelSet

LONG_RUN_S = 86_400
SMALLEST_BIRD_PX = 20


def check_resumable(run: Run, fields: Mapping[str, Any], released_digest: str) -> None:
    """Raise unless run.json has the same settings and digests as `fields`.

    `released_digest` is the one that mmhen 0.1.0 made of the same config.
    """
    earlier = run.info
    _fingerprint(fields).check_same_as(_fingerprint(earlier), run.folder)
    # Compared last, since the fitted config also changes with the labels and the number of processes.
    if earlier.get("config_digest") not in (fields["config_digest"], released_digest):
        options = ", ".join(map(option_name, ("epochs", "amp", "auto_scale_lr", "labelled")))
        cause = (
            f"was started with a different config, {options} or {option_name('cfg_options')}. Use the same "
            f"ones as before, or pass {option_name('overwrite', True)} to start again."
        )
        raise InputError(cause, code="other_settings", path=run.folder, option="config")


def _fingerprint(fields: Mapping[str, Any]) -> Fingerprint:
    settings = {"seed": fields.get("seed"), "weights": fields.get("weights_asked")}
    inputs = {
        "labels": fields.get("data_digest"),
        "training images": fields.get("images_digest"),
        "number of processes": fields.get("processes"),
    }
    return Fingerprint(settings, inputs)


def check_parts(config: Config) -> None:
    """Build the small parts of a fitted config, so that a wrong key stops the run before it begins."""
    problems = []
    for key, build in _part_builders(copy.deepcopy(config)):
        try:
            build()
        except (TypeError, LookupError, ValueError, AssertionError) as error:
            cause = f"cannot be built ({' '.join(str(error).split())}). Correct the config."
            problems.append(Problem(cause, code="malformed", where=key))
    if problems:
        raise InputError(*problems)


def _part_builders(config: Config) -> Iterator[tuple[str, Callable[[], object]]]:
    parameters = [torch.nn.Parameter(torch.zeros(1))]
    optimizer = config.optim_wrapper.optimizer
    yield "optim_wrapper.optimizer", partial(OPTIMIZERS.build, optimizer | {"params": parameters})
    wrapper = OPTIM_WRAPPERS.get(config.optim_wrapper.get("type", "OptimWrapper"))
    keys = config.optim_wrapper.keys() - {"type", "constructor", "paramwise_cfg", "_scope_"}
    yield "optim_wrapper", partial(_check_arguments, wrapper, keys)
    defaults = {"optimizer": torch.optim.SGD(parameters, lr=1), "end": config.train_cfg.max_iters}
    for place, scheduler in enumerate(config.param_scheduler or []):
        yield f"param_scheduler.{place}", partial(PARAM_SCHEDULERS.build, defaults | scheduler)
    for place, hook in enumerate(config.get("custom_hooks") or []):
        hook.pop("priority", None)
        yield f"custom_hooks.{place}", partial(HOOKS.build, hook)
    yield "log_processor", partial(LOG_PROCESSORS.build, {"type": "LogProcessor"} | config.log_processor)
    for split in SPLITS:
        loader = config[f"{split}_dataloader"]
        keys = loader.keys() - {"num_batch_per_epoch", "disable_subprocess_warning"}
        yield f"{split}_dataloader", partial(_check_arguments, torch.utils.data.DataLoader, keys)
        for place, step in enumerate(inner_dataset(loader).pipeline):
            yield f"{split}_dataloader, pipeline.{place}", partial(TRANSFORMS.build, step)


def _check_arguments(part: Any, keys: set[str]) -> None:
    inspect.signature(part).bind_partial(**dict.fromkeys(keys))


def check_labels(labels: LabelSet, folder: Path) -> None:
    """Raise unless the training and validation splits both have outlined birds."""
    for split, name in ("train", "training"), ("val", "validation"):
        birds = [image.instances[~image.instances.ignored] for image in labels.of_split(split).images]
        if not any(map(len, birds)):
            cause = f"has no birds in its {name} split. Label more images, and run mmhen prepare again."
            raise InputError(cause, code="empty", path=folder)
        if not any(found.has_mask.any() for found in birds):
            cause = (
                f"has boxes but no outlines in its {name} split. Draw outlines, or make them from the boxes "
                f"with {option_name('masks_from_boxes', True, command='prepare')}."
            )
            raise InputError(cause, code="empty", path=folder)


def check_images(labels: LabelSet) -> None:
    """Read every training and validation image, and report all those that are unusable."""
    problems: list[Problem] = []
    images = [image for image in labels.images if image.split != "test"]
    for image in with_progress(images, "Checking images"):
        try:
            if read_image(image.path or Path(image.name)).shape[:2] != image.instances.size:
                cause = "does not have the size that its labels state. Run mmhen prepare again."
                problems.append(Problem(cause, code="mismatch", path=image.path))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)


def check_cost(config: Any, device: str | None, train_all: bool) -> None:
    """Raise if the config cannot fit in memory. Warn of a very long run, and of very small birds."""
    cost = estimate_cost(config, device, train_all)
    memory = available_memory(device)
    if cost.memory_bytes > 1.5 * memory:
        smaller_batch = option_name("cfg_options", {"train_dataloader.batch_size": 1})
        raise InputError(
            f"This config needs about {cost.memory_bytes / 2**30:.0f} GB of memory, but only "
            f"{memory / 2**30:.0f} GB are available. Use a smaller config, or {smaller_batch}.",
            code="too_large",
        )
    if cost.seconds > LONG_RUN_S:
        notice(
            f"Warning: this config would take about {format_duration(cost.seconds)} on this machine. "
            f"Use a GPU, fewer {option_name('epochs')}, or the default config."
        )
    size = resized_size(inner_dataset(config.test_dataloader).pipeline, config.image_size)
    if (side := config.bird_sizes[0] * max(size) / max(config.image_size)) < SMALLEST_BIRD_PX:
        notice(
            f"Warning: at this config's input size a typical bird is {side:.0f} px long, which is too small "
            f"to outline well. Cut the frames into tiles with {option_name('tile', command='prepare')}."
        )
