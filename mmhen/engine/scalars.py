"""The log of a training in MMEngine's form: scalars.json, TensorBoard and the other backends."""

import json
import math
from contextlib import suppress
from functools import partial
from typing import Any

from mmengine import dist
from mmengine.hooks import Hook

from mmhen.engine.distributed import sync_errors
from mmhen.io.files import write_text
from mmhen.jobs.run import SCALARS

# MMDetection's analyze_logs.py takes a name with a slash for a validation, and one with mAP for a metric.
_METRICS = {"bbox_AP": "coco/bbox_mAP", "segm_AP": "coco/segm_mAP", "segm_AP50": "coco/segm_mAP_50"}


class ScalarsHook(Hook):
    """Logs every `interval` steps, and at each validation."""

    priority = "LOWEST"

    def __init__(self, interval: int) -> None:
        self.interval = interval
        self.rows: list[dict[str, float]] = []

    def before_train(self, runner: Any) -> None:
        # The steps after the checkpoint are trained again. A log that is lost does not stop a resume.
        with suppress(OSError, ValueError, KeyError, TypeError):
            lines = runner.run.scalars.read_text("utf-8").splitlines() if runner.iter else []
            self.rows = [row for row in map(json.loads, lines) if row["step"] <= runner.iter]

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        step = runner.iter + 1
        if step % self.interval and step % runner.val_interval and step < runner.max_iters:
            return
        values, _ = runner.log_processor.get_log_after_iter(runner, batch_idx, "train")
        # analyze_logs.py expects one validation in each epoch.
        self._log(runner, step, values | {"epoch": math.ceil(step / runner.val_interval)})

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        row = runner.folder_hook.history[-1]
        names = _METRICS | {name: f"val/{name}" for name in row if name.startswith("val_")}
        values = {logged: row[name] for name, logged in names.items() if row[name] is not None}
        self._log(runner, runner.iter, values)

    def _log(self, runner: Any, step: int, values: dict[str, float]) -> None:
        with sync_errors():
            if dist.is_main_process():
                runner.visualizer.add_scalars(values, step=step)
                self.rows.append(values | {"step": step})
                text = "".join(json.dumps(row) + "\n" for row in self.rows)
                runner.run.write_report(SCALARS, partial(write_text, text=text))
