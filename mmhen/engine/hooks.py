"""The hook that fills a run folder: history, checkpoints, and the stops on a rebound or a NaN."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook

from mmhen.engine.checkpoint import write_checkpoint
from mmhen.errors import InputError

SAVE_EVERY_S = 600

Row = dict[str, float | None]


@HOOKS.register_module()
class RunFolderHook(Hook):
    """The history column `best` chooses best.pth. `patience` validations with no new best end the run."""

    priority = "VERY_LOW"

    def __init__(self, best: str = "segm_AP", patience: int | None = None) -> None:
        self.best, self.patience = best, patience
        self.history: list[Row] = []
        self.losses: dict[str, list[float]] = defaultdict(list)
        self.earlier_seconds = 0.0

    def before_train(self, runner: Any) -> None:
        self._started = self._saved = time.monotonic()
        runner.train_loop.stop_training = self._out_of_patience()

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._started

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        # A seed a step, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(int(np.random.SeedSequence([runner.seed, runner.iter]).generate_state(1)[0]))

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self._record("train", outputs)
        step = runner.iter + 1
        if not math.isfinite(self.losses["train_loss"][-1]):
            raise _diverged(runner, step)
        validates_next = step % runner.val_interval == 0 or step == runner.max_iters
        if time.monotonic() - self._saved > SAVE_EVERY_S and not validates_next:
            self._save_last(runner, step)

    def before_val(self, runner: Any) -> None:
        _refuse_broken_weights(runner, runner.iter)

    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        # The same RoIs are sampled each time, so that a change in the loss is a change in the model.
        torch.manual_seed(batch_idx)
        with torch.no_grad():
            losses = runner.model(**runner.model.data_preprocessor(data_batch, True), mode="loss")
        self._record("val", runner.model.parse_losses(losses)[1])

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        row: Row = {
            "epoch": runner.iter / runner.steps_per_epoch,
            "iteration": runner.iter,
            "seconds": self.seconds,
            "lr": max(runner.optim_wrapper.get_lr()["lr"]),
            **{name: fmean(values) for name, values in self.losses.items()},
            **{name: None if value is None else float(value) for name, value in metrics.items()},
        }
        self.losses.clear()
        self.history.append(row)
        runner.card = replace(runner.card, threshold=runner.cfg.get("score_threshold") or row["threshold"])
        if self.best_row() is row:
            write_checkpoint(runner.run.best, runner.card, runner.model.state_dict())
        self._save_last(runner, runner.iter)
        runner.run.write_history(self.history)
        runner.train_loop.stop_training = self._out_of_patience()

    def best_row(self) -> Row:
        """A later validation wins a tie in AP, since the first ones often all score zero."""
        if "loss" in self.best:
            return min(self.history, key=lambda row: row[self.best] or 0)
        return max(reversed(self.history), key=lambda row: row[self.best] or 0)

    def restore(self, state: Mapping[str, Any]) -> None:
        self.history, self.earlier_seconds = list(state["history"]), state["seconds"]
        self.losses.update(state["losses"])
        np.random.set_state(state["numpy_random"])  # noqa: NPY002

    def _out_of_patience(self) -> bool:
        if not (self.patience and self.history):
            return False
        return len(self.history) - 1 - self.history.index(self.best_row()) >= self.patience

    def _record(self, split: str, losses: Mapping[str, torch.Tensor]) -> None:
        for name, value in losses.items():
            if "loss" in name:
                self.losses[f"{split}_{name}"].append(value.item())

    def _save_last(self, runner: Any, step: int) -> None:
        _refuse_broken_weights(runner, step)
        kind, keys, *rest = np.random.get_state()  # noqa: NPY002
        state = {
            "step": step,
            "optimizer": runner.optim_wrapper.state_dict(),
            "history": self.history,
            "losses": dict(self.losses),
            "seconds": self.seconds,
            "numpy_random": (kind, np.asarray(keys).tolist(), *rest),
        }
        write_checkpoint(runner.run.last, runner.card, runner.model.state_dict(), training=state)
        self._saved = time.monotonic()


def _refuse_broken_weights(runner: Any, step: int) -> None:
    if not all(tensor.isfinite().all() for tensor in runner.model.state_dict().values()):
        raise _diverged(runner, step)


def _diverged(runner: Any, step: int) -> InputError:
    kept = (
        f"The last good checkpoint is {runner.run.last}"
        if runner.run.last.exists()
        else "Nothing was saved yet"
    )
    rate = runner.cfg.optim_wrapper.optimizer.lr
    return InputError(
        f"The loss became NaN at step {step}, so training stopped. {kept}. Train again in another folder "
        f"with a lower rate: --cfg-options optim_wrapper.optimizer.lr={rate / 4:g}"
    )
