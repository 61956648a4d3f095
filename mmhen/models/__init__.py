"""Model parts. Importing this package makes MMDetection ready to run, and registers them with it."""

import mmhen.models.stack  # noqa: F401

# isort: split
from mmhen.models.backbones import TimmBackbone

__all__ = ["TimmBackbone"]
