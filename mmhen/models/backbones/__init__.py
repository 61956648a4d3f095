"""Backbones that MMDetection lacks."""

from mmhen.models.backbones.timm_backbone import TimmBackbone

__all__ = ["TimmBackbone"]
