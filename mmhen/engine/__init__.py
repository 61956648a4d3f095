"""Training, checkpoints and inference on MMEngine. Importing this registers all that a config names."""

import mmhen.datasets  # noqa: F401
from mmhen.engine import hooks, metric, schedule

__all__ = ["hooks", "metric", "schedule"]
