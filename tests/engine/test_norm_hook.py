from types import SimpleNamespace

import pytest
import torch

from mmhen.engine.norm_hook import FreezeNormHook


def test_the_statistics_are_those_of_many_batches_and_then_stay_while_the_weights_learn():
    torch.manual_seed(0)
    norm = torch.nn.BatchNorm1d(50)
    runner = SimpleNamespace(model=norm, max_iters=2000, iter=0)
    hook = FreezeNormHook(after=0.25)
    hook.before_train(runner)
    for step in range(600):
        runner.iter = step
        norm.train()
        hook.before_train_iter(runner, step)
        output = norm(torch.randn(4, 50) + (3 if step < 500 else 100))
    # A batch's mean is off by 0.5, and torch's own momentum would leave 0.11 of that.
    assert (norm.running_mean - 3).square().mean().sqrt() < 0.07
    assert output.mean().item() == pytest.approx(97, rel=0.05)
    assert output.requires_grad
