"""What `RunFolderHook` becomes under a runner that has no run folder."""

from statistics import fmean
from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import CheckpointHook
from mmengine.model import is_model_wrapper

_WAITED = "validations_without_best"


class ValidatedCheckpointHook(CheckpointHook):
    """Saves after each validation, so that a checkpoint holds the threshold of its own weights.

    It keeps the latest checkpoint and the best one. `best` and `patience` are those of `RunFolderHook`.
    """

    def __init__(self, best: str, patience: int | None) -> None:
        rule = "less" if "loss" in best else "greater"
        super().__init__(by_epoch=False, max_keep_ckpts=1, save_best=best, rule=rule)
        self.best = best
        self.patience = patience
        self._training = False
        self._losses: list[dict[str, float]] = []

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        self._training = True

    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not (self._training and "loss" in self.best):
            return
        network = runner.model.module if is_model_wrapper(runner.model) else runner.model
        # The same RoIs are sampled each time, so that a change in the loss is a change in the model.
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(batch_idx)
            losses = network(**network.data_preprocessor(data_batch, True), mode="loss")
        logged = network.parse_losses(losses)[1]
        self._losses.append({f"val_{name}": value.item() for name, value in logged.items()})

    def after_val_epoch(self, runner: Any, metrics: Any) -> None:
        if not self._training:
            return
        if "loss" in self.best:
            batches = [batch for part in dist.all_gather_object(self._losses) for batch in part]
            self._losses.clear()
            metrics = metrics | {self.best: fmean(batch[self.best] for batch in batches)}
            runner.visualizer.add_scalar(self.best, metrics[self.best], step=runner.iter)
        hub = runner.message_hub
        earlier_best = hub.get_info("best_score")
        # Otherwise MMEngine would write the latest checkpoint too, before the count below is in it.
        self.last_ckpt = None
        self._save_best_checkpoint(runner, metrics)
        waited = hub.get_info(_WAITED, 0) + 1 if hub.get_info("best_score") == earlier_best else 0
        hub.update_info(_WAITED, waited)
        self._save_checkpoint_with_step(runner, runner.iter, {"epoch": runner.epoch, "iter": runner.iter})
        if self.patience and waited >= self.patience:
            runner.train_loop.stop_training = True
