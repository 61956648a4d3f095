"""Grad-CAM (Selvaraju et al. 2017) for a detector: where in an image its evidence for birds lies."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.models.dense_heads import YOLACTHead
from mmdet.models.roi_heads import StandardRoIHead
from mmdet.structures.bbox import bbox2roi
from torch import Tensor
from torch.nn import functional

from mmhen.engine.detector import TorchDetector
from mmhen.errors import InputError


def grad_cam(
    detector: TorchDetector,
    pixels: np.ndarray,
    min_score: float | None = None,
    class_name: str | None = None,
    at_backbone: bool = False,
) -> np.ndarray | None:
    """A map of the RGB image's size, from 0 to 1. None if no candidate reaches `min_score`.

    It explains the summed log-odds against the background of all the candidates that do. Its layer is the
    neck's pyramid, so that it reflects both backbone and neck, or else the backbone's last stage.
    """
    model = detector.model
    batch = model.data_preprocessor(detector.batch(pixels), False)
    with torch.no_grad():
        stages = model.backbone(batch["inputs"])
    if at_backbone:
        layers = [stages[-1].requires_grad_()]
    with torch.set_grad_enabled(at_backbone):
        pyramid = model.neck(stages)
    if not at_backbone:
        layers = [level.requires_grad_() for level in pyramid]

    with torch.enable_grad():
        logits = _candidate_logits(model, pyramid, batch["data_samples"])
        chosen = logits.softmax(1)[:, :-1] >= (detector.threshold if min_score is None else min_score)
        if class_name is not None:
            chosen &= chosen.new_tensor([name == class_name for name in detector.classes])
        if not chosen.any():
            return None
        log_odds = (logits[:, :-1] - logits[:, -1:])[chosen].sum()
        gradients = torch.autograd.grad(log_odds, layers, materialize_grads=True)

    evidence = weigh_channels(layers, gradients, batch["inputs"].shape[2:])
    height, width = pixels.shape[:2]
    scale_x, scale_y = batch["data_samples"][0].scale_factor
    unpadded = evidence[: round(height * scale_y), : round(width * scale_x)]
    heat = cv2.resize(unpadded.cpu().numpy(), (width, height))
    return heat / (heat.max() or 1)


def weigh_channels(layers: Sequence[Tensor], gradients: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """Each channel times its total gradient, summed over channels and levels at `size`, and rectified.

    The total rather than the mean, which would favour coarse levels for having fewer places. As a weight is
    the same all over the image, nothing confines the map to the candidates' boxes.
    """
    levels = [
        (layer.detach() * gradient.sum((2, 3), keepdim=True)).sum(1, keepdim=True)
        for layer, gradient in zip(layers, gradients, strict=True)
    ]
    enlarged = [functional.interpolate(level, tuple(size), mode="bilinear")[0, 0] for level in levels]
    return torch.stack(enlarged).sum(0).relu()


def _candidate_logits(model: Any, pyramid: Sequence[Tensor], samples: list[Any]) -> Tensor:
    """A row a proposal or anchor; a column a class, and the background last."""
    if isinstance(getattr(model, "roi_head", None), StandardRoIHead):
        with torch.no_grad():
            proposals = model.rpn_head.predict(pyramid, samples, rescale=False)
        return model.roi_head._bbox_forward(pyramid, bbox2roi([proposals[0].bboxes]))["cls_score"]
    if isinstance(getattr(model, "bbox_head", None), YOLACTHead):
        columns = model.bbox_head.cls_out_channels
        return torch.cat(
            [level.permute(0, 2, 3, 1).reshape(-1, columns) for level in model.bbox_head(pyramid)[0]]
        )
    raise InputError(
        f"{type(model).__name__}: Grad-CAM is made for Mask R-CNN and YOLACT. Leave this model out."
    )
