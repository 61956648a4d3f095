"""Data sets and transforms. Importing this registers them with MMDetection."""

import mmhen.models  # noqa: F401  (MMDetection cannot be imported before its operators are in place)
from mmhen.datasets import birds, resolution, transforms

__all__ = ["birds", "resolution", "transforms"]
