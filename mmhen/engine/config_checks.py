"""Naming the settings of a config that `train` cannot honour."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmdet.registry import HOOKS
from mmengine import Config
from mmengine.hooks import Hook

from mmhen.engine.config import inner_dataset, walk_config
from mmhen.errors import Problem, option_name
from mmhen.structures import SPLITS

RUN_KEYS = frozenset(
    """
    auto_scale_lr default_hooks env_cfg experiment_name launcher log_level log_processor randomness resume
    val_evaluator test_evaluator vis_backends visualizer work_dir
    """.split()  # noqa: SIM905
)
"""These are checked here or read by `run_settings`, so they need not show in a fitted config."""
SETTINGS = RUN_KEYS | frozenset(
    """
    activation_checkpointing anchors_from_data channels_last compile custom_hooks custom_imports default_scope
    efficient_conv_bn_eval enlarge_images find_unused_parameters labelled load_from model model_wrapper_cfg
    optim_wrapper param_scheduler runner_type score_threshold sync_bn test_cfg test_dataloader train_cfg
    train_dataloader val_cfg val_dataloader
    """.split()  # noqa: SIM905
)

ANY = object()
_COCO_METRIC = {"ann_file": ANY, "metric": ANY, "backend_args": [None], "format_only": [False]}
_EVALUATOR = {"type": ["BirdMetric", "CocoMetric"], **_COCO_METRIC}
_LOGGER = {"type": ["LoggerHook"], "interval": ANY, "log_metric_by_epoch": ANY}
_SAMPLERS = ["DefaultSampler", "InfiniteSampler"]
# A dict has the keys that a section may have, and a list has the values that a key may have.
_ALLOWED: dict[str, Any] = {
    "auto_scale_lr": {"enable": [True, False], "base_batch_size": ANY},
    "default_hooks": {
        "checkpoint": {
            "type": ["RunFolderHook", "CheckpointHook"],
            "best": ANY,
            "patience": ANY,
            "interval": [1],
            "save_best": ["coco/segm_mAP"],
        },
        "logger": _LOGGER,
        "param_scheduler": {"type": ["ParamSchedulerHook"]},
        "runtime_info": {"type": ["RuntimeInfoHook"]},
        "sampler_seed": {"type": ["DistSamplerSeedHook"]},
        "timer": {"type": ["IterTimerHook"]},
        "visualization": {"type": ["DetVisualizationHook"], "draw": [False]},
    },
    "default_scope": ["mmdet"],
    "env_cfg": {
        "cudnn_benchmark": [True, False],
        "dist_cfg": {"backend": ["nccl"]},
        "mp_cfg": {"mp_start_method": ["fork", "forkserver", "spawn"], "opencv_num_threads": ANY},
        "resource_limit": ANY,
    },
    "launcher": ["none"],
    "log_level": ["INFO", "WARNING", "ERROR", "CRITICAL"],
    "model_wrapper_cfg": [],
    "randomness": {"seed": ANY, "deterministic": [True, False], "diff_rank_seed": [True, False]},
    "resume": [True, False],
    "runner_type": [],
    "sync_bn": [],
    "test_cfg": {"type": ["TestLoop"]},
    "test_evaluator": _EVALUATOR,
    "train_cfg": {
        "type": ["EpochBasedTrainLoop", "IterBasedTrainLoop"],
        "by_epoch": ANY,
        "max_epochs": ANY,
        "max_iters": ANY,
        "val_begin": [1],
        "val_interval": ANY,
    },
    "train_dataloader.batch_sampler": {"type": ["AspectRatioBatchSampler"]},
    "train_dataloader.sampler": {"type": _SAMPLERS, "shuffle": [True]},
    "val_cfg": {"type": ["ValLoop"]},
    "val_evaluator": _EVALUATOR,
    "visualizer": {"type": ["DetLocalVisualizer", "Visualizer"], "name": ANY, "vis_backends": ANY},
}
# The prepared data set says what these would.
_DATASET_KEYS = frozenset(
    """
    ann_file backend_args data_prefix data_root filter_cfg ignore_boxes metainfo partial_labels pipeline split
    test_mode type
    """.split()  # noqa: SIM905
)
_EPOCH_HOOKS_THAT_WORK = {"EmptyCacheHook", "NumClassCheckHook", "ProfilerHook", "SyncBuffersHook"}


def unsupported_settings(config: Config, path: Path) -> Iterator[Problem]:
    """For a config as it was stated, before it is fitted to the data."""
    content = config.to_dict()
    found: list[tuple[str, str]] = []
    for key, allowed in _ALLOWED.items():
        section, _, name = key.partition(".")
        value = (content.get(section) or {}).get(name) if name else content.get(section)
        found += _outside(key, value, allowed)
    found += _unsupported_datasets(content)
    found += _unsupported_hooks(content.get("custom_hooks") or [])
    for key, cause in found:
        yield Problem(cause, code="unsupported", path=path, where=key)


def replaced_settings(config: Config) -> list[str]:
    """The settings of MMDetection's stock configs in whose place `train` has its own."""
    loader = config.train_dataloader
    hook = (config.get("default_hooks") or {}).get("checkpoint") or {}
    replaced = {
        "train_dataloader.batch_sampler": loader.get("batch_sampler"),
        "train_dataloader.dataset.filter_cfg": inner_dataset(loader).get("filter_cfg"),
        "val_dataloader.batch_size": config.val_dataloader.get("batch_size", 1) != 1,
        "val_evaluator": "CocoMetric" in str(config.get("val_evaluator")),
        "default_hooks.checkpoint": hook.get("type") == "CheckpointHook",
    }
    return [key for key, is_stated in replaced.items() if is_stated]


def unused_variables(config: Config, path: Path) -> Iterator[Problem]:
    """The top-level names of a config file that are no setting, and that no setting is made from."""
    content = config.to_dict()
    if "steps_per_epoch" in content:
        # A run wrote this file, with every variable of its first config.
        return
    used = [value for node in walk_config(_settings_of(content)) for value in node.values()]
    own_names = _names(path.read_text("utf-8") if path.suffix == ".py" else "")
    for key, value in content.items():
        if key in SETTINGS or key.startswith(("_", "tta_")) or value in used:
            continue
        # A variable that this file sets does not reach what its bases have made from their own.
        if (key, ast.Load) in own_names or ((key, ast.Store) not in own_names and config.text.count(key) > 1):
            continue
        cause = "is not a setting, and no setting uses it. Check its spelling, or begin its name with _."
        yield Problem(cause, code="unknown_name", path=path, where=key)


def _settings_of(content: Mapping[str, Any]) -> list[Any]:
    return [value for key, value in content.items() if key in SETTINGS]


def _names(source: str) -> set[tuple[str, type]]:
    """Each name in a program, with whether it is set or read there."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {(node.id, type(node.ctx)) for node in nodes if isinstance(node, ast.Name)}
    return names | {(node.attr, ast.Load) for node in nodes if isinstance(node, ast.Attribute)}


def _outside(key: str, value: Any, allowed: Any) -> Iterator[tuple[str, str]]:
    if value is None or allowed is ANY:
        return
    if isinstance(allowed, list):
        if value not in allowed:
            choices = f", or give {' or '.join(map(repr, allowed))}" if allowed else ""
            yield key, f"mmhen train does not support {value!r} here. Leave it out{choices}."
    elif isinstance(value, list) and key.endswith("evaluator"):
        for item in value:
            yield from _outside(key, item, allowed)
    elif not isinstance(value, dict):
        yield key, f"must be a dict, with keys among {', '.join(allowed)}."
    else:
        for name, item in value.items():
            if name in allowed:
                yield from _outside(f"{key}.{name}", item, allowed[name])
            elif name != "_scope_":
                yield f"{key}.{name}", f"mmhen train has no such setting. It takes {', '.join(allowed)}."


def _unsupported_datasets(content: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    cause = f"the images and labels come from {option_name('data')}, so this has no effect. Leave it out."
    for split in SPLITS:
        key = f"{split}_dataloader.dataset"
        dataset = (content.get(f"{split}_dataloader") or {}).get("dataset") or {}
        if dataset.get("type") == "RepeatDataset":
            key += ".dataset"
            dataset = dataset["dataset"]
        if "dataset" in dataset or "datasets" in dataset:
            yield (
                f"{key}.type",
                "mmhen train takes only one data set, either by itself or inside a RepeatDataset.",
            )
        else:
            yield from (
                (f"{key}.{name}", cause) for name in sorted(set(dataset) - _DATASET_KEYS - {"_scope_"})
            )


def _unsupported_hooks(hooks: list[Any]) -> Iterator[tuple[str, str]]:
    for place, settings in enumerate(hooks):
        key = f"custom_hooks.{place}"
        name = settings.get("type") if isinstance(settings, dict) else None
        hook = HOOKS.get(name) if isinstance(name, str) else name
        if hook is None:
            yield key, f"there is no hook {name}. Check its name, or add its module to custom_imports."
        elif _overrides(hook, "before_save_checkpoint"):
            yield key, f"{name} keeps its work in MMEngine's checkpoints, which mmhen train does not write."
        elif (
            _overrides(hook, "before_train_epoch", "after_train_epoch") and name not in _EPOCH_HOOKS_THAT_WORK
        ):
            yield key, f"{name} acts once in each epoch, but mmhen train counts a run in steps."


def _overrides(hook: type, *methods: str) -> bool:
    return any(getattr(hook, method) is not getattr(Hook, method) for method in methods)
