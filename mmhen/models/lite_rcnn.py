"""The default model's first stage: Mask R-CNN's, with the backbone's finest map kept beside the pyramid."""

from typing import Any

from mmdet.models.dense_heads import RPNHead
from mmdet.models.detectors import MaskRCNN
from mmdet.registry import MODELS
from torch import Tensor


@MODELS.register_module()
class LiteRCNN(MaskRCNN):
    """The backbone's first output skips the neck, and follows the pyramid's levels.

    It gives masks their edges at a small part of the cost of a pyramid level of that size.
    """

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        detail, *stages = self.backbone(batch_inputs)
        return (*self.neck(stages), detail)


@MODELS.register_module()
class LiteRPNHead(RPNHead):
    """It reads the pyramid alone."""

    def forward(self, x: tuple[Tensor, ...]) -> Any:
        return super().forward(x[: self.prior_generator.num_levels])
