"""YOLACT's two heads, mended where MMDetection's own fail on users' data and settings."""

from typing import Any

import torch
from mmdet.models import dense_heads
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor


@MODELS.register_module()
class BirdYOLACTHead(dense_heads.YOLACTHead):
    """A frame without birds gives as many hard negatives as a frame with one bird.

    MMDetection sums the loss of all its anchors, thousands of times as much, and training diverges.
    """

    def OHEMloss_by_feat_single(
        self,
        cls_score: Tensor,
        bbox_pred: Tensor,
        anchors: Tensor,
        labels: Tensor,
        label_weights: Tensor,
        *targets: Tensor,
        **arguments: Any,
    ) -> tuple[Tensor, Tensor]:
        if not (labels < self.num_classes).any():
            losses = self.loss_cls(cls_score.detach(), labels, label_weights)
            hardest = losses.topk(min(self.train_cfg["neg_pos_ratio"], len(losses))).indices
            label_weights = torch.zeros_like(label_weights).index_copy(0, hardest, label_weights[hardest])
        return super().OHEMloss_by_feat_single(
            cls_score, bbox_pred, anchors, labels, label_weights, *targets, **arguments
        )


@MODELS.register_module()
class BirdYOLACTProtonet(dense_heads.YOLACTProtonet):
    """Its loss also works on validation data, and in mixed precision."""

    def forward(self, x: tuple[Tensor], positive_infos: list[InstanceData]) -> tuple[list[Tensor], Any]:
        classes = self.segm_branch(x[0]) if self.segm_branch is not None and self.training else None
        prototypes = self.protonet(x[0]).float().permute(0, 2, 3, 1).contiguous()
        # In half precision the sigmoid of a logit over 9 is exactly 1, where the loss has no gradient.
        with torch.autocast(prototypes.device.type, enabled=False):
            logits = [
                own @ birds.coeffs.float().T for own, birds in zip(prototypes, positive_infos, strict=True)
            ]
            return [logit.sigmoid() for logit in logits], classes

    def loss(
        self, x: tuple[Tensor], batch_data_samples: list[Any], positive_infos: list[InstanceData], **_: Any
    ) -> dict[str, Any]:
        masks, classes = self(x, positive_infos)
        if classes is None:  # MMDetection skips this branch outside training.
            classes = self.segm_branch(x[0])
        truths = [sample.gt_instances for sample in batch_data_samples]
        metas = [sample.metainfo for sample in batch_data_samples]
        # The cross-entropy is of probabilities, which CUDA refuses under autocast.
        with torch.autocast(classes.device.type, enabled=False):
            return self.loss_by_feat(masks, classes.float(), truths, metas, positive_infos)
