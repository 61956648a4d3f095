"""A checkpoint, ready to find birds."""

import copy
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from mmhen.engine.checkpoint import ModelCard, model_and_pipeline, read_checkpoint, refuse_unknown_parts
from mmhen.engine.config import PROPOSALS_PER_BIRD, fit_to_classes, load_config
from mmhen.engine.device import choose_device
from mmhen.engine.outputs import detecting, final_stage, to_instances
from mmhen.errors import InputError
from mmhen.imaging.overlap import box_areas
from mmhen.io.run import checkpoint_of
from mmhen.structures import Frame, Instances

_MOST_DOUBLINGS = 5


class TorchDetector:
    def __init__(self, card: ModelCard, model: Any) -> None:
        self.card, self.model = card, model.eval()
        self.classes, self.threshold = tuple(card.classes), card.threshold
        self.config = Config({"model": card.model, "pipeline": card.pipeline})
        self._pipeline = Compose(copy.deepcopy(card.pipeline))

    def batch(self, pixels: np.ndarray) -> dict[str, Any]:
        """One RGB image, as `model.test_step` takes it."""
        packed = self._pipeline({"pixels": pixels, "img_id": 0, "img_path": None, "scale_factor": (1.0, 1.0)})
        return {key: [value] for key, value in packed.items()}

    def detect(self, frame: Frame, min_score: float | None = None) -> Instances:
        """A frame that crowds the model's limits is run again with wider ones, so that no bird is cut off."""
        min_score = self.threshold if min_score is None else min_score
        limits = self._limits()
        original = [settings[key] for settings, key, _ in limits]
        try:
            for _ in range(_MOST_DOUBLINGS + 1):
                birds = self._run(frame.pixels, min(min_score, self.threshold))
                sure = birds.above(max(self.threshold, 0.5))
                # An untrained model finds birds upon birds, at any limit.
                if box_areas(sure.boxes).sum() > 2 * math.prod(sure.size):
                    break
                if all(len(sure) * per_bird <= settings[key] for settings, key, per_bird in limits):
                    break
                for settings, key, _ in limits:
                    settings[key] *= 2
        finally:
            for (settings, key, _), value in zip(limits, original, strict=True):
                settings[key] = value
        return birds.above(min_score)

    def _limits(self) -> list[tuple[Any, str, float]]:
        """Each cap on candidates, with the room that it should leave for a bird."""
        stages = [(final_stage(self.model), 1.25)]
        if hasattr(self.model, "rpn_head"):
            stages.append((self.model.rpn_head.test_cfg, PROPOSALS_PER_BIRD))
        keys = ("max_per_img", "top_k", "nms_pre")
        return [
            (settings, key, per_bird * (2 if key == "nms_pre" else 1))
            for settings, per_bird in stages
            for key in keys
            if settings.get(key, -1) > 0
        ]

    def _run(self, pixels: np.ndarray, min_score: float) -> Instances:
        with torch.no_grad(), detecting(self.model, min_score):
            found = self.model.test_step(self.batch(pixels))[0].pred_instances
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
