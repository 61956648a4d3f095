"""Shows the progress of a training."""

import time
from collections.abc import Callable
from typing import Any

from mmengine.hooks import Hook
from rich.progress import Progress

from mmhen.progress import LOG_EVERY_S, console, format_duration, notice

ProgressMaker = Callable[[Progress], Hook]


class ProgressHook(Hook):
    """A bar in a terminal, and a line now and then in a log."""

    priority = "LOWEST"

    def __init__(self, bar: Progress) -> None:
        self.bar = bar

    def before_train(self, runner: Any) -> None:
        self._task = self.bar.add_task("Training", total=runner.max_iters, completed=runner.iter)
        self._first_step = runner.iter
        self._started = time.monotonic()
        self._logged = self._started

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        step = runner.iter + 1
        loss = outputs["loss"].item()
        self.bar.update(self._task, completed=step, description=f"Training, loss {loss:.2f}")
        if not console.is_terminal and time.monotonic() - self._logged > LOG_EVERY_S:
            self._log(runner, step, f"loss {loss:.2f}")

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        row = runner.folder_hook.history[-1]
        precision = "n/a" if row["segm_AP"] is None else f"{row['segm_AP']:.3f}"
        self._log(runner, runner.iter, f"loss {row['train_loss']:.2f}, validation mask AP {precision}")

    def _log(self, runner: Any, step: int, figures: str) -> None:
        self._logged = time.monotonic()
        left = (self._logged - self._started) / (step - self._first_step) * (runner.max_iters - step)
        notice(
            f"Step {step} of {runner.max_iters}: {figures}"
            + (f", {format_duration(left)} left" if left else "")
        )
