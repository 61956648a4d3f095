"""YOLACT's two heads, for labels as users draw them: frames without birds, and birds with only a box."""

from typing import Any

import torch
from mmdet.models.dense_heads import YOLACTHead, YOLACTProtonet
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor


@MODELS.register_module()
class BirdYOLACTHead(YOLACTHead):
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
class BirdYOLACTProtonet(YOLACTProtonet):
    """A bird with an empty mask has only a box, and does not teach the head to draw nothing."""

    def loss(
        self, x: tuple[Tensor], batch_data_samples: list[Any], positive_infos: list[InstanceData], **_: Any
    ) -> dict[str, Any]:
        truths = [sample.gt_instances for sample in batch_data_samples]
        outlined = [_outlined(*pair) for pair in zip(positive_infos, truths, strict=True)]
        masks, classes = self(x, outlined)
        if classes is None:  # MMDetection skips this branch outside training, yet needs it for a loss.
            classes = self.segm_branch(x[0])
        metas = [sample.metainfo for sample in batch_data_samples]
        # Its cross-entropy takes probabilities, which CUDA refuses in mixed precision.
        with torch.autocast(classes.device.type, enabled=False):
            return self.loss_by_feat(
                [mask.float() for mask in masks], classes.float(), truths, metas, outlined
            )


def _outlined(positives: InstanceData, truth: InstanceData) -> InstanceData:
    birds = positives.pos_assigned_gt_inds
    return positives[torch.from_numpy(truth.masks.to_ndarray().any(axis=(1, 2))).to(birds.device)[birds]]
