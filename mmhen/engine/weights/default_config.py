"""The config of a training that names none."""

from contextlib import suppress
from pathlib import Path

import torch
from mmdet.registry import MODELS

from mmhen.engine.config import DEFAULT_CONFIG, load_config
from mmhen.errors import InputError
from mmhen.models.weights.file import read_state
from mmhen.models.weights.fit import match_backbone
from mmhen.models.weights.source import resolve_weights

LARGE_CONFIG = DEFAULT_CONFIG.with_name("lite_large.py")


def default_config(weights: str | None) -> Path:
    """The default model, or its larger form if the starting weights are those of that backbone."""
    if weights is None:
        return DEFAULT_CONFIG
    config = load_config(LARGE_CONFIG)
    # The training itself says what is wrong with weights that fit neither.
    with suppress(InputError):
        if path := resolve_weights(config, weights, substitute=False).path:
            with torch.device("meta"):
                backbone = MODELS.build(config.model.backbone)
            match_backbone(backbone, read_state(path), weights)
            return LARGE_CONFIG
    return DEFAULT_CONFIG
