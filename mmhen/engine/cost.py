"""The time and memory that a config will take, counted on torch's meta device."""

import copy
import math
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

import psutil
import torch
from mmdet.registry import MODELS
from mmengine import Config
from torch.utils.flop_counter import FlopCounterMode

from mmhen.engine.config import inner_dataset, reporting_model_errors
from mmhen.engine.device import choose_device
from mmhen.imaging.fit import padded_size, resized_size

# A step reaches about this share of a large convolution's rate, and moves each activation this often.
EFFICIENCY = 0.75
PASSES_OVER_ACTIVATIONS = 8
PROGRAM_BYTES = 2**30


@dataclass(frozen=True)
class Cost:
    """An estimate, which is usually right within a factor of two."""

    steps: int
    seconds: float
    memory_bytes: int
    parameters: int


def available_memory(device: str | None = None) -> int:
    target = choose_device(device)
    return torch.cuda.mem_get_info(target)[1] if target.type == "cuda" else psutil.virtual_memory().total


def estimate_cost(config: Config, device: str | None = None, train_all: bool = False) -> Cost:
    """For a config fitted to its data. `train_all` counts frozen layers too, as for random weights."""
    with reporting_model_errors(), torch.device("meta"):
        model = MODELS.build(copy.deepcopy(config.model)).train()
    if train_all:
        model.requires_grad_(True)
    saved: dict[int, torch.Tensor] = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        saved[id(tensor)] = tensor
        return tensor

    with (
        reporting_model_errors(),
        FlopCounterMode(display=False) as counter,
        torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x),
    ):
        _forward(model, config)
    activations = 4 * sum(
        tensor.numel() for tensor in saved.values() if not isinstance(tensor, torch.nn.Parameter)
    )
    parameters = sum(parameter.numel() for parameter in model.parameters())
    trained = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    # Each trained parameter has a gradient, and one or two numbers in the optimiser.
    states = 2 if config.optim_wrapper.optimizer.type == "SGD" else 3
    flops_per_s, bytes_per_s = _measure_throughput(choose_device(device))
    flops = counter.get_total_flops() * (3 if trained > parameters / 2 else 2.5)
    step = flops / (flops_per_s * EFFICIENCY) + PASSES_OVER_ACTIVATIONS * activations / bytes_per_s
    steps = config.train_cfg.max_iters
    memory = PROGRAM_BYTES + 4 * (parameters + states * trained) + round(1.3 * activations)
    return Cost(steps, steps * step, memory, parameters)


def _forward(model: Any, config: Config) -> None:
    batch = config.train_dataloader.batch_size
    features = model.extract_feat(torch.empty(batch, 3, *_input_size(config), device="meta"))
    if not hasattr(model, "roi_head"):
        model.bbox_head(features)
        return
    model.rpn_head(features)
    heads = model.roi_head
    stage = config.model.train_cfg.rcnn
    if isinstance(stage, list):
        return
    # Few frames have birds enough to fill their share of positive RoIs.
    positives = stage.get("mask_rois") or math.ceil(stage.sampler.num * stage.sampler.pos_fraction / 2)

    def pooled(branch: str, count: int) -> list[torch.Tensor]:
        if not (extractor := getattr(heads, f"{branch}_roi_extractor", None)):
            return []
        shape = (batch * count, extractor.out_channels, *extractor.roi_layers[0].output_size)
        return [torch.empty(shape, device="meta", requires_grad=True)]

    heads.bbox_head(*pooled("bbox", stage.sampler.num))
    if heads.with_mask:
        heads.mask_head(*pooled("mask", positives), *pooled("detail", positives))


def _input_size(config: Config) -> tuple[int, int]:
    steps = inner_dataset(config.train_dataloader).pipeline
    size = padded_size(steps, resized_size(steps, config.image_size))
    window = min((step["size"] for step in steps if step["type"] == "RandomView"), default=max(size))
    height, width = (32 * math.ceil(min(side, window) / 32) for side in size)
    return height, width


@cache
def _measure_throughput(device: torch.device) -> tuple[float, float]:
    """This machine's operations and bytes a second."""
    batch = 32 if device.type == "cuda" else 1
    maps = torch.ones(batch, 256, 48, 48, device=device)
    kernel = torch.ones(256, 256, 3, 3, device=device)
    numbers = torch.ones(batch * 2**23, device=device)

    def fastest(work: Any) -> float:
        times = []
        for _ in range(5):
            start = time.perf_counter()
            work().flatten()[0].item()
            times.append(time.perf_counter() - start)
        return min(times)

    convolution = fastest(lambda: torch.nn.functional.conv2d(maps, kernel, padding=1))
    return 2 * maps.numel() * 256 * 9 / convolution, 4 * numbers.numel() / fastest(lambda: numbers * 2)
