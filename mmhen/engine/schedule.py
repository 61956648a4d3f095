"""Schedules that follow the length of the run."""

import math
from collections.abc import Sequence
from typing import Any

from mmengine import Config
from mmengine.optim.scheduler import _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class RunLengthLR(_ParamScheduler):
    """A linear warm-up, then tenfold drops or a cosine. `warmup` and `drops` are shares of the run."""

    def __init__(
        self,
        optimizer: Any,
        warmup: float = 0,
        max_warmup_steps: int = 500,
        drops: Sequence[float] = (),
        cosine: bool = False,
        **arguments: Any,
    ) -> None:
        self.warmup = warmup
        self.max_warmup_steps = max_warmup_steps
        self.drops = drops
        self.cosine = cosine
        super().__init__(optimizer, param_name="lr", **arguments)

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        done = self.last_step / steps
        factor = min(1, (self.last_step + 1) / max(1, min(self.warmup * steps, self.max_warmup_steps)))
        factor *= 0.1 ** sum(done >= drop for drop in self.drops)
        if self.cosine:
            factor *= 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2
        return [rate * factor for rate in self.base_values]


def count_in_steps(config: Config, steps_per_epoch: int, epochs: float | None) -> None:
    """State the loop and its schedulers in steps, stretched to `epochs` if that is given.

    A run that is counted in steps can be saved and resumed in the middle of an epoch.
    """
    loop = config.train_cfg
    unit = steps_per_epoch if "max_epochs" in loop else 1
    planned = (loop.get("max_epochs") or loop.max_iters) * unit
    steps = planned if epochs is None else max(1, round(epochs * steps_per_epoch))
    interval = loop.get("val_interval", 1 if "max_epochs" in loop else 1000) * unit
    if "max_epochs" not in loop and steps < planned:
        interval = max(steps_per_epoch, round(interval * steps / planned))
    config.train_cfg = {
        "type": "IterBasedTrainLoop",
        "max_iters": steps,
        "val_interval": min(interval, steps),
    }
    config.train_dataloader.sampler = {"type": "InfiniteSampler", "shuffle": True}
    config.train_dataloader.pop("batch_sampler", None)

    schedulers = config.get("param_scheduler") or []
    schedulers = [schedulers] if isinstance(schedulers, dict) else schedulers
    for scheduler in schedulers:
        stretch = steps / planned * (steps_per_epoch if scheduler.get("by_epoch", True) else 1)
        scheduler.pop("convert_to_iter_based", None)
        scheduler["by_epoch"] = False
        if "begin" in scheduler:
            scheduler["begin"] = round(scheduler["begin"] * stretch)
        for key in {"end", "T_max", "step_size"} & set(scheduler):
            scheduler[key] = max(
                round(scheduler[key] * stretch), scheduler.get("begin", 0) + 2 if key == "end" else 1
            )
        if "milestones" in scheduler:
            scheduler["milestones"] = [max(1, round(step * stretch)) for step in scheduler["milestones"]]
    config.param_scheduler = schedulers or None
