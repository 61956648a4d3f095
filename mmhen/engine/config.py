"""Reading a config, and pointing it at a data set."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.registry import init_default_scope

from mmhen.engine.fit_birds import bird_sizes, box_sides, fit_anchors, fit_limits
from mmhen.engine.schedule import count_in_steps
from mmhen.errors import InputError, option_name
from mmhen.imaging.fit import resized_size
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.model.configs import CONFIGS, find_config
from mmhen.structures import SPLITS, LabelSet

DEFAULT_CONFIG = CONFIGS / "lite" / "lite.py"

# MMDetection's parts, and ours that extend them to users' files and labels.
_EXTENDED_TYPES = {
    "LoadImageFromFile": "LoadImage",
    "StandardRoIHead": "BirdRoIHead",
    "MaxIoUAssigner": "BirdAssigner",
    "YOLACTHead": "BirdYOLACTHead",
    "YOLACTProtonet": "BirdYOLACTProtonet",
}
PLAIN_RUNNER_KEYS = ("log_processor", "visualizer")


def load_config(path: Path, cfg_options: Mapping[str, Any] | None = None) -> Config:
    """A config file is a Python program, and is run."""
    path = find_config(path)
    try:
        config = Config.fromfile(str(path))
        config.merge_from_dict(dict(cfg_options or {}))
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"cannot be read as a config ({cause}). Correct the config or {option_name('cfg_options')}.",
            code="malformed",
            path=path,
        ) from error
    for key in ("model", "train_dataloader", "val_dataloader", "train_cfg", "optim_wrapper"):
        if not config.get(key):
            cause = f"does not set {key}. Start from a complete config, such as lite."
            raise InputError(cause, code="malformed", path=path)
    _drop_plain_runner_settings(config)
    init_default_scope("mmdet")
    return config


@cache
def plain_runner_settings() -> Config:
    """What our configs state for MMDetection's own tools alone."""
    return Config.fromfile(str(CONFIGS / "_base_" / "plain_runner.py"))


def _drop_plain_runner_settings(config: Config) -> None:
    """A setting that the user has changed stays."""
    plain = plain_runner_settings()
    for key in PLAIN_RUNNER_KEYS:
        if config.get(key) == plain[key]:
            config.pop(key)
    hooks = config.get("default_hooks") or {}
    if hooks.get("logger") == plain.default_hooks.logger:
        hooks["logger"] = None
    for name in "visualization", "fit":
        if hooks.get(name) == plain.default_hooks[name]:
            hooks.pop(name)


@contextmanager
def reporting_model_errors() -> Iterator[None]:
    """Turn what MMDetection raises for a wrong model config into an InputError."""
    try:
        yield
    except (TypeError, LookupError, ValueError, AssertionError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"The config's model cannot be built ({cause}). Correct the config or "
            f"{option_name('cfg_options')}.",
            code="malformed",
        ) from error


def walk_config(tree: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a piece of config, outermost first."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for branch in tree:
            yield from walk_config(branch)


def inner_dataset(loader: Mapping[str, Any]) -> Any:
    """A loader's data set, inside whatever repeats it."""
    return [node for node in walk_config(loader["dataset"]) if "pipeline" in node][-1]


def data_folder(config: Config) -> Path:
    """The data set that a config names."""
    folder = inner_dataset(config.train_dataloader).get("data_root")
    if not folder:
        cause = "no data set was given. Give a folder that mmhen prepare wrote."
        raise InputError(cause, code="missing_option", option="data")
    return Path(folder)


def typical_size(labels: LabelSet) -> tuple[int, int]:
    """The height and width of the training image of median area."""
    sizes = sorted((image.instances.size for image in labels.of_split("train").images), key=math.prod)
    if not sizes:
        raise InputError(
            "The data set has no training images. Make it again with mmhen prepare.", code="empty"
        )
    return sizes[len(sizes) // 2].height, sizes[len(sizes) // 2].width


def fit_to_classes(config: Config, classes: Sequence[str], image_size: tuple[int, int]) -> Config:
    """A copy whose heads and input size suit these classes and images."""
    config = copy.deepcopy(config)
    config.image_size = tuple(image_size)
    _use_mmhen_parts(config)
    for node in walk_config(config.model):
        if "num_classes" in node:
            node["num_classes"] = len(classes)
    if not config.get("enlarge_images", True):
        for node in walk_config([config[f"{split}_dataloader"] for split in SPLITS]):
            if node.get("type") == "Resize":
                node["scale"] = tuple(map(min, sorted(node["scale"]), sorted(image_size)))[::-1]
    return config


def fit_to_data(
    config: Config,
    folder: Path,
    epochs: float | None = None,
    labels: LabelSet | None = None,
    processes: int = 1,
) -> Config:
    """A copy whose loaders, classes, head sizes, detection limits and schedule follow a prepared data set."""
    labels = labels or read_dataset(folder)
    config = fit_to_classes(config, labels.classes, typical_size(labels))
    sides = box_sides(labels, config.image_size)
    config.bird_sizes = bird_sizes(sides)
    if config.get("anchors_from_data"):
        size = resized_size(inner_dataset(config.test_dataloader).pipeline, config.image_size)
        fit_anchors(config.model.rpn_head.anchor_generator, sides * np.divide(size, config.image_size)[::-1])
    _set_loader_datasets(config, folder, labels)
    fit_limits(config.model, labels)
    training = len(labels.of_split("train").images) * config.train_dataloader.dataset.get("times", 1)
    config.steps_per_epoch = max(1, math.ceil(training / (config.train_dataloader.batch_size * processes)))
    count_in_steps(config, config.steps_per_epoch, epochs)
    return config


def _use_mmhen_parts(config: Config) -> None:
    """Put mmhen's hooks, evaluators and heads in a config, so that MMDetection's own configs train too."""
    ours = Config.fromfile(str(CONFIGS / "_base_" / "runtime.py"))
    hook = config.get("default_hooks", {}).get("checkpoint") or {}
    for key in ("default_scope", "val_cfg", "test_cfg", "val_evaluator", "test_evaluator", "default_hooks"):
        config[key] = ours[key]
    if hook.get("type") == "RunFolderHook":
        config.default_hooks.checkpoint = hook
    for key in ("visualizer", "vis_backends", "log_processor", "env_cfg", "auto_scale_lr"):
        config.pop(key, None)
    config["test_dataloader"] = config.get("test_dataloader") or copy.deepcopy(config.val_dataloader)
    for node in walk_config([config.model, *(config[f"{split}_dataloader"] for split in SPLITS)]):
        if extended := _EXTENDED_TYPES.get(node.get("type", "")):
            if extended == "LoadImage":
                node.clear()
            node["type"] = extended


def _set_loader_datasets(config: Config, folder: Path, labels: LabelSet) -> None:
    for split in SPLITS:
        loader = config[f"{split}_dataloader"]
        dataset = inner_dataset(loader)
        pipeline = copy.deepcopy(dataset.pipeline)
        times = loader.dataset.get("times", 1)
        if labels.augmented:
            pipeline = [step for step in pipeline if step["type"] != "PaperAugment"]
            times = 1
        if split != "train":
            loader.batch_size = 1
        for step in pipeline:
            if step["type"] == "LoadAnnotations" and split != "train":
                step.clear()
                step["type"] = "LoadBirds"
        fitted = {
            "type": dataset.type if "split" in dataset else "BirdDataset",
            "data_root": folder.resolve().as_posix(),
            "split": split,
            "metainfo": {"classes": labels.classes},
            "pipeline": pipeline,
            # A bird with only a box can be passed over by the mask branch of our head alone.
            "ignore_boxes": config.model.get("roi_head", {}).get("type")
            not in ("BirdRoIHead", "DetailRoIHead"),
        }
        loader.dataset = {"type": "RepeatDataset", "times": times, "dataset": fitted} if times > 1 else fitted
