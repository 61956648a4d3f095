"""Loading a checkpoint as a detector."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import init_default_scope
from torch import Tensor

from mmhen.engine.cfg_options import change_card
from mmhen.engine.checkpoint import check_known_parts, fit_to_card, model_and_pipeline, read_checkpoint
from mmhen.engine.config import load_config
from mmhen.engine.device import choose_device
from mmhen.engine.outputs import detecting, final_stage, to_instances
from mmhen.errors import InputError
from mmhen.imaging.bird_grids import BirdGrids
from mmhen.inference.batching import Batcher
from mmhen.inference.model import Model, bird_capacity, candidate_limits, depends_on_size
from mmhen.jobs.run import find_checkpoint
from mmhen.models import BirdRoIHead
from mmhen.structures import Instances, ModelCard, Size

GPU_BATCH = 8


class TorchDetector(Model):
    """Up to `batch_size` frames that threads ask for at once run together. `half` is for a GPU."""

    def __init__(self, card: ModelCard, model: Any, batch_size: int = 1, half: bool = False) -> None:
        self.model = model.eval()
        proposal_stage = model.rpn_head.test_cfg if hasattr(model, "rpn_head") else None
        self._stages = (final_stage(model), proposal_stage)
        super().__init__(card, bird_capacity(*self._stages))
        self.config = Config({"model": card.model, "pipeline": card.pipeline})
        self._pipeline = Compose(copy.deepcopy(card.pipeline))
        unscaled = [step for step in card.pipeline if step["type"] not in ("Resize", "Pad")]
        self._unscaled_pipeline = Compose(copy.deepcopy(unscaled))
        has_grids = isinstance(getattr(model, "roi_head", None), BirdRoIHead)
        self.takes_any_size = has_grids and not depends_on_size(card.model)
        self._batcher = Batcher(self._run_batch, batch_size)
        if batch_size > 1:
            # One batch gathers while another runs.
            self.workers = 2 * batch_size
        if half:
            model.extract_feat = partial(_features_in_half, model.extract_feat)

    def batch(self, pixels: np.ndarray) -> dict[str, Any]:
        """One RGB image, as `model.test_step` takes it."""
        return pseudo_collate([self._pack(pixels)])

    def run(self, pixels: np.ndarray, min_score: float, widen: float) -> Instances:
        # Only frames of one size share a batch, since padding would change their results.
        found = self._batcher((pixels.shape, min_score, widen, False), self._pack(pixels))
        return to_instances(dict(found.items()), pixels.shape[:2])

    def run_as_is(self, pixels: np.ndarray, min_score: float, widen: float) -> BirdGrids:
        found = self._batcher((pixels.shape, min_score, widen, True), self._pack(pixels, as_is=True))
        outputs = [found.windows, found.scores.float(), found.labels, found.grids]
        return BirdGrids.of(Size(*pixels.shape[:2]), [one.cpu().numpy() for one in outputs], self.card.model)

    def _pack(self, pixels: np.ndarray, as_is: bool = False) -> dict[str, Any]:
        pipeline = self._unscaled_pipeline if as_is else self._pipeline
        return pipeline({"pixels": pixels, "img_id": 0, "img_path": None, "scale_factor": (1.0, 1.0)})

    def _run_batch(self, key: tuple[Any, float, float, bool], packed: list[dict[str, Any]]) -> list[Any]:
        _, min_score, widen, as_grids = key
        limits = [(settings, name, settings[name]) for settings, name, _ in candidate_limits(*self._stages)]
        for settings, name, own in limits:
            settings[name] = math.ceil(own * widen)
        try:
            with torch.no_grad(), detecting(self.model, min_score):
                final_stage(self.model)["mask_grids"] = as_grids
                return [sample.pred_instances for sample in self.model.test_step(pseudo_collate(packed))]
        finally:
            for settings, name, own in limits:
                settings[name] = own


def _features_in_half(extract: Callable[[Tensor], Sequence[Tensor]], images: Tensor) -> tuple[Tensor, ...]:
    """The heads stay in single precision, as half cannot hold a box's place to a pixel."""
    with torch.autocast(images.device.type, torch.float16):
        return tuple(level.float() for level in extract(images))


def load_detector(
    path: Path,
    device: str | None = None,
    config: Path | None = None,
    parallel: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> TorchDetector:
    """From a run folder or a checkpoint. `config`, which is trusted, takes the place of the stored model.

    With `parallel`, a GPU takes frames in batches and in half precision.
    """
    target = choose_device(device)
    path = find_checkpoint(path)
    card, content = read_checkpoint(path)
    if config is None:
        check_known_parts(card, path)
    else:
        model_config, pipeline = model_and_pipeline(fit_to_card(load_config(config), card))
        card = replace(card, model=model_config, pipeline=pipeline)
    if cfg_options:
        card = change_card(card, cfg_options)
    init_default_scope("mmdet")
    try:
        # The meta device comes first, since a damaged card could ask for any amount of memory.
        for build_device in "meta", "cpu":
            with torch.device(build_device):
                model = MODELS.build(Config({"model": copy.deepcopy(card.model)}).model)
            torch.nn.Module.load_state_dict(
                model, {name: tensor.to(build_device) for name, tensor in content["state_dict"].items()}
            )
    except (RuntimeError, TypeError, LookupError, ValueError, AssertionError, AttributeError) as error:
        if cfg_options:
            cause = f"the changed model cannot be built from {path}. Check the keys and their values."
            raise InputError(cause, code="mismatch", option="cfg_options") from error
        remedy = (
            f"Give the config that it was trained with, not {config}"
            if config
            else "Use another copy of the file"
        )
        cause = f"its tensors do not fit the model. {remedy}."
        raise InputError(cause, code="mismatch" if config else "damaged", path=path) from error
    batched = parallel and target.type == "cuda"
    return TorchDetector(card, model.to(target), GPU_BATCH if batched else 1, half=batched)
