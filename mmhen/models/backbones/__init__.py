"""Backbones that MMDetection lacks."""

from mmhen.models.backbones.resnet import ResNet
from mmhen.models.backbones.timm_backbone import TimmBackbone

__all__ = ["ResNet", "TimmBackbone"]
