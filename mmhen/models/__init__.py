"""Model parts. Importing this package makes MMDetection ready to run, and registers them with it."""

import mmhen.models.stack  # noqa: F401

# isort: split
from mmhen.models.ac_fpn import ACFPN
from mmhen.models.backbones import ResNet, TimmBackbone
from mmhen.models.cbam import CBAM

__all__ = ["ACFPN", "CBAM", "ResNet", "TimmBackbone"]
