"""Building a model for a run, new or resumed."""

import copy
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.logging import MMLogger
from mmengine.runner import set_random_seed

from mmhen.engine.checkpoint import model_and_pipeline, read_checkpoint
from mmhen.engine.config import inner_dataset, reporting_model_errors
from mmhen.engine.weights.start import WeightsUsed, unfreeze
from mmhen.jobs.run import Run
from mmhen.structures import ModelCard


def new_card(name: str, config: Config) -> ModelCard:
    dataset = inner_dataset(config.train_dataloader)
    threshold = config.get("score_threshold") or 0.5
    classes = tuple(dataset.metainfo.classes)
    return ModelCard(
        name,
        classes,
        threshold,
        *model_and_pipeline(config),
        tuple(config.image_size),
        tuple(config.bird_sizes),
        dataset.data_root,
    )


def build_model(config: Config) -> torch.nn.Module:
    # Otherwise MMEngine prints three lines about every tensor that it initialises.
    MMLogger.get_current_instance().setLevel("CRITICAL")
    set_random_seed(config.randomness.seed)
    with reporting_model_errors():
        return MODELS.build(copy.deepcopy(config.model))


def restore_training(model: torch.nn.Module, run: Run) -> tuple[ModelCard, dict[str, Any]]:
    """Load last.pth, and return its card and its training state."""
    card, content = read_checkpoint(run.last)
    torch.nn.Module.load_state_dict(model, content["state_dict"])
    unfreeze(model, WeightsUsed(**run.info["weights"]))
    return card, content["training"]
