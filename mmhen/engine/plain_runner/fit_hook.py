"""The hook that fits a config to its data under MMEngine's plain runner, as `mmhen train` does."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import HOOKS
from mmengine import Config
from mmengine.hooks import Hook

from mmhen.engine.build import new_card
from mmhen.engine.checkpoint import card_fields, fit_to_card
from mmhen.engine.config import data_folder, fit_to_data, inner_dataset
from mmhen.engine.plain_runner.config import name_loader_for_inferencer
from mmhen.errors import InputError, option_name
from mmhen.evaluation.seen import Seen
from mmhen.io.labels.dataset import read_dataset
from mmhen.io.labels.grey_range import grey_range_of
from mmhen.io.model.card import read_card
from mmhen.io.model.checkpoint import VERSION
from mmhen.structures import SPLITS, ModelCard

_FITTING_KEYS = ("model", "train_cfg", "optim_wrapper", "anchors_from_data", "enlarge_images")


@HOOKS.register_module()
class FitToDataHook(Hook):
    """The classes, anchors, input size and limits follow the training data, or the checkpoint under test.

    The runner builds its parts before any hook is called, so those that change are built again. Each
    checkpoint gets a model card, with which mmhen's commands can use it.
    """

    priority = "HIGHEST"

    def __init__(self) -> None:
        self._card: ModelCard | None = None

    def before_run(self, runner: Any) -> None:
        if not (_is_training(runner) and _reads_prepared_data(runner.cfg)):
            return
        config = runner.cfg
        folder = data_folder(config)
        labels = read_dataset(folder)
        if not _is_fitted(config):
            fitted = fit_to_data(_fitting_settings(config), folder, labels=labels)
            config.train_dataloader.dataset = fitted.train_dataloader.dataset
            config.bird_sizes = fitted.bird_sizes
            _rebuild_model(runner, fitted, labels.classes)
            _rebuild_training(runner)
            _rebuild_loader(runner, "val")
            runner.dump_config()
        seen = Seen.of_images(labels.of_split("train").images)
        card = new_card(Path(config.filename or "model").stem, config)
        self._card = replace(
            card, seen=seen.digests, signatures=seen.signatures, grey_range=grey_range_of(labels)
        )

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        if "mmhen" not in checkpoint:
            return
        path = Path(runner._load_from or runner.work_dir)
        if runner._resume and "message_hub" not in checkpoint:
            cause = (
                "was written by mmhen train, so MMDetection cannot resume from it. Continue with "
                f"{option_name('resume', True, command='train')}, or give it as load_from."
            )
            raise InputError(cause, code="unsupported", path=path)
        card = read_card(checkpoint["mmhen"], VERSION, path)
        if self._card:
            seen = Seen(self._card.seen, self._card.signatures) | Seen.of_card(card, Path(self._card.data))
            self._card = replace(self._card, seen=seen.digests, signatures=seen.signatures)
        elif _reads_prepared_data(runner.cfg) and not _is_fitted(runner.cfg):
            fitted = fit_to_card(_fitting_settings(runner.cfg), card)
            _raise_limits(fitted.model.test_cfg, card.model.get("test_cfg") or {})
            _rebuild_model(runner, fitted, card.classes)
            for split in "val", "test":
                # A loop that is not in use is still a dict.
                if not isinstance(getattr(runner, f"_{split}_loop"), dict):
                    _rebuild_loader(runner, split)

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        threshold = runner.cfg.get("score_threshold") or metrics.get("threshold")
        if self._card and threshold:
            self._card = replace(self._card, threshold=threshold)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        if self._card:
            checkpoint["mmhen"] = card_fields(self._card)


def _is_training(runner: Any) -> bool:
    """Only `train` builds the optimiser."""
    return hasattr(runner.optim_wrapper, "update_params")


def _reads_prepared_data(config: Config) -> bool:
    loaders = [config.get(f"{split}_dataloader") for split in SPLITS]
    return all(loader and "split" in inner_dataset(loader) for loader in loaders)


def _is_fitted(config: Config) -> bool:
    """Whether a training wrote this config. Fitting it again would undo what partial labels changed."""
    return "bird_sizes" in config


def _fitting_settings(config: Config) -> Config:
    """Hooks, evaluators and schedulers stay as the config states them."""
    keys = [*_FITTING_KEYS, *(f"{split}_dataloader" for split in SPLITS)]
    settings = config.to_dict()
    return Config({key: settings[key] for key in keys if key in settings})


def _raise_limits(settings: dict[str, Any], learnt: dict[str, Any]) -> None:
    """Make as much room for a flock as the checkpoint's training did."""
    for key in set(settings) & set(learnt):
        if isinstance(settings[key], dict):
            _raise_limits(settings[key], learnt[key])
        elif key in ("max_per_img", "nms_pre", "top_k"):
            settings[key] = max(settings[key], learnt[key])


def _rebuild_model(runner: Any, fitted: Config, classes: tuple[str, ...]) -> None:
    config = runner.cfg
    config.model = fitted.model
    config.image_size = fitted.image_size
    for split in "val", "test":
        # These keep their own data root.
        dataset = inner_dataset(config[f"{split}_dataloader"])
        dataset.pipeline = inner_dataset(fitted[f"{split}_dataloader"]).pipeline
        dataset.metainfo = {**dataset.get("metainfo", {}), "classes": classes}
        setattr(runner, f"_{split}_dataloader", copy.deepcopy(config[f"{split}_dataloader"]))
    name_loader_for_inferencer(config)
    model = runner.build_model(copy.deepcopy(config.model))
    if config.get("channels_last"):
        model = model.to(memory_format=torch.channels_last)
    runner.model = runner.wrap_model(config.get("model_wrapper_cfg"), model)


def _rebuild_training(runner: Any) -> None:
    config = copy.deepcopy(runner.cfg)
    runner._train_dataloader = config.train_dataloader
    runner._train_loop = runner.build_train_loop(config.train_cfg)
    runner.optim_wrapper = runner.build_optim_wrapper(config.optim_wrapper)
    runner.scale_lr(runner.optim_wrapper, runner.auto_scale_lr)
    if runner.param_schedulers is not None:
        runner.param_schedulers = runner.build_param_scheduler(config.param_scheduler)


def _rebuild_loader(runner: Any, split: str) -> None:
    """The loop stays, since a tool may have added a metric to it."""
    loop = getattr(runner, f"{split}_loop")
    loop.dataloader = runner.build_dataloader(getattr(runner, f"_{split}_dataloader"), seed=runner.seed)
    loop.evaluator.dataset_meta = loop.dataloader.dataset.metainfo
    runner.visualizer.dataset_meta = loop.dataloader.dataset.metainfo
