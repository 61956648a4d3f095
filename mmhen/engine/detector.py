"""A checkpoint, ready to find birds."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from mmhen.engine.checkpoint import model_and_pipeline, read_checkpoint, refuse_unknown_parts
from mmhen.engine.config import fit_to_classes, load_config
from mmhen.engine.device import choose_device
from mmhen.engine.outputs import detecting, final_stage, to_instances
from mmhen.errors import InputError
from mmhen.io.run import checkpoint_of
from mmhen.runtime.model import Model, capacity_of, limits_of
from mmhen.structures import Instances, ModelCard


class TorchDetector(Model):
    def __init__(self, card: ModelCard, model: Any) -> None:
        self.model = model.eval()
        self._stages = final_stage(model), model.rpn_head.test_cfg if hasattr(model, "rpn_head") else None
        super().__init__(card, capacity_of(*self._stages))
        self.config = Config({"model": card.model, "pipeline": card.pipeline})
        self._pipeline = Compose(copy.deepcopy(card.pipeline))

    def batch(self, pixels: np.ndarray) -> dict[str, Any]:
        """One RGB image, as `model.test_step` takes it."""
        packed = self._pipeline({"pixels": pixels, "img_id": 0, "img_path": None, "scale_factor": (1.0, 1.0)})
        return {key: [value] for key, value in packed.items()}

    def run(self, pixels: np.ndarray, min_score: float, widen: int) -> Instances:
        limits = limits_of(*self._stages)
        for settings, key, _ in limits:
            settings[key] *= widen
        try:
            with torch.no_grad(), detecting(self.model, min_score):
                found = self.model.test_step(self.batch(pixels))[0].pred_instances
        finally:
            for settings, key, _ in limits:
                settings[key] //= widen
        return to_instances(dict(found.items()), pixels.shape[:2])


def load_detector(path: Path, device: str | None = None, config: Path | None = None) -> TorchDetector:
    """From a run folder or a checkpoint. `config`, which is trusted, takes the place of the stored model."""
    target, path = choose_device(device), checkpoint_of(path)
    card, content = read_checkpoint(path)
    if config is None:
        refuse_unknown_parts(card, path)
    else:
        model, pipeline = model_and_pipeline(
            fit_to_classes(load_config(config), card.classes, card.image_size)
        )
        card = replace(card, model=model, pipeline=pipeline)
    init_default_scope("mmdet")
    try:
        model = MODELS.build(Config({"model": copy.deepcopy(card.model)}).model)
        torch.nn.Module.load_state_dict(model, content["state_dict"])
    except (RuntimeError, TypeError, KeyError, AssertionError) as error:
        remedy = f"Give the config that it was trained with, not {config}" if config else "Use another copy"
        raise InputError(f"{path}: its tensors do not fit the model. {remedy}.") from error
    return TorchDetector(card, model.to(target))
