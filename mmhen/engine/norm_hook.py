"""Ending a training with the batch statistics that the model will be used with."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmdet.registry import HOOKS
from mmengine import dist
from mmengine.hooks import Hook
from torch.nn.modules.batchnorm import _BatchNorm

AVERAGED_SHARE = 0.025
"""The statistics are a mean over about this share of the run."""
MOMENTUM_RANGE = (0.02, 0.3)


@HOOKS.register_module()
class FreezeNormHook(Hook):
    """Freezes the statistics of batch norm when the share `after` of the run is done.

    Those of two images differ much from the data set's. The last steps fit the weights to the latter.
    """

    def __init__(self, after: float) -> None:
        self.after = after

    def before_train(self, runner: Any) -> None:
        for norm in _batch_norms(runner):
            norm.momentum = float(np.clip(1 / (AVERAGED_SHARE * runner.max_iters), *MOMENTUM_RANGE))

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        first_frozen = max(1, round(self.after * runner.max_iters))
        if runner.iter == first_frozen:
            # Until now each process has had statistics of its own.
            for buffer in runner.model.buffers():
                dist.broadcast(buffer)
        # The loop sets the whole model to train before each step.
        if runner.iter >= first_frozen:
            for norm in _batch_norms(runner):
                norm.eval()


def _batch_norms(runner: Any) -> Iterator[_BatchNorm]:
    return (module for module in runner.model.modules() if isinstance(module, _BatchNorm))
