"""Training, checkpoints and inference on MMEngine. Importing this registers every part that a config names."""

import mmhen.datasets
import mmhen.models.bird_head  # noqa: F401
from mmhen.engine import hooks, metric, schedule

__all__ = ["hooks", "metric", "schedule"]
