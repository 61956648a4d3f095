"""Training, checkpoints and inference on MMEngine. Importing this registers all that a config names."""

import mmhen.datasets  # noqa: F401
from mmhen.engine import hooks, metric, muon, norm_hook, schedule
from mmhen.engine.plain_runner import fit_hook

__all__ = ["fit_hook", "hooks", "metric", "muon", "norm_hook", "schedule"]
