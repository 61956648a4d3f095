"""Grad-CAM (Selvaraju et al. 2017) for a detector: where in an image its evidence for birds lies."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.models.dense_heads import YOLACTHead
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn import functional

from mmhen.engine.detector import TorchDetector
from mmhen.engine.outputs import detecting
from mmhen.errors import InputError
from mmhen.imaging.tiling import Tile
from mmhen.inference.tiled import TiledModel
from mmhen.models import BirdRoIHead
from mmhen.structures import Size


def grad_cam(
    detector: TorchDetector,
    pixels: np.ndarray,
    min_score: float | None = None,
    class_name: str | None = None,
    tiled: TiledModel | None = None,
) -> np.ndarray | None:
    """A map of the RGB image's size, from 0 to 1. None if no bird reaches `min_score`.

    It explains, at the neck's pyramid, the mask logits inside each bird's mask. Class scores will not do:
    a box head wants a bird in the middle of its box and floor at the rim, and summed gradients mix the two.
    """
    scaled, tiles = tiled.cut(pixels) if tiled else (pixels, [Tile(0, 0, 0, 0, Size(*pixels.shape[:2]))])
    heat = np.zeros(scaled.shape[:2], dtype=np.float32)
    found = False
    for tile in tiles:
        view = tiled.view(scaled, tile) if tiled else pixels
        if (part := _evidence(detector, view, min_score, class_name)) is not None:
            found = True
            heat[tile.window] = np.maximum(heat[tile.window], part[: tile.size.height, : tile.size.width])
    return cv2.resize(heat / (heat.max() or 1), pixels.shape[1::-1]) if found else None


def _evidence(
    detector: TorchDetector, pixels: np.ndarray, min_score: float | None, class_name: str | None
) -> np.ndarray | None:
    model = detector.model
    batch = model.data_preprocessor(detector.batch(pixels), False)
    with torch.no_grad(), detecting(model, detector.threshold if min_score is None else min_score):
        pyramid = model.extract_feat(batch["inputs"])
        birds, proposals = _find_birds(model, pyramid, batch["data_samples"])
    if class_name is not None:
        birds = birds[birds.labels == detector.classes.index(class_name)]
    if not len(birds):
        return None
    with torch.enable_grad():
        # The default model passes on a map of the backbone as well, which is no part of the neck.
        levels = [level.requires_grad_() for level in pyramid[: getattr(model.neck, "num_outs", None)]]
        target = _mask_evidence(model, pyramid, birds, batch["data_samples"][0].metainfo).sum()
        gradients = torch.autograd.grad(target, levels, materialize_grads=True)

    evidence = weigh_channels(levels, gradients, batch["inputs"].shape[2:])
    if proposals is not None:
        evidence = evidence * _best_proposal_scores(proposals, evidence)
    height, width = pixels.shape[:2]
    scale_x, scale_y = batch["data_samples"][0].scale_factor
    unpadded = evidence[: round(height * scale_y), : round(width * scale_x)]
    # The gradients add up over the birds, which would make a crowded tile outshine the others.
    return cv2.resize(unpadded.cpu().numpy(), (width, height)) / len(birds)


def weigh_channels(layers: Sequence[Tensor], gradients: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """Each channel times its total gradient, summed over channels and levels at `size`, and rectified.

    The total rather than the mean, which would favour coarse levels for having fewer places. As a weight is
    the same all over the image, this is not confined to the birds that were found.
    """
    levels = [
        (layer.detach() * gradient.sum((2, 3), keepdim=True)).sum(1, keepdim=True)
        for layer, gradient in zip(layers, gradients, strict=True)
    ]
    enlarged = [functional.interpolate(level, tuple(size), mode="bilinear")[0, 0] for level in levels]
    return torch.stack(enlarged).sum(0).relu()


def _find_birds(
    model: Any, pyramid: Sequence[Tensor], samples: list[Any]
) -> tuple[InstanceData, InstanceData | None]:
    """Without their masks, and in the pixels of the model's input. Also the proposals, if it makes any."""
    if isinstance(getattr(model, "bbox_head", None), YOLACTHead):
        return model.bbox_head.predict(pyramid, samples, rescale=False)[0], None
    head: Any = getattr(model, "roi_head", None)
    if not (isinstance(head, BirdRoIHead) and head.with_mask):
        raise InputError(
            "Grad-CAM needs Mask R-CNN or YOLACT. Leave this model out.",
            code="unsupported",
            where=type(model).__name__,
        )
    proposals = model.rpn_head.predict(pyramid, samples, rescale=False)
    return head.predict_bbox(pyramid, [samples[0].metainfo], proposals, head.test_cfg)[0], proposals[0]


def _best_proposal_scores(proposals: InstanceData, like: Tensor) -> Tensor:
    """Each pixel's best score. A mask head never sees the rest, so its weights mean nothing there."""
    scores = torch.zeros_like(like)
    for row in proposals.scores.argsort():
        left, top, right, bottom = proposals.bboxes[row].round().int().tolist()
        scores[top:bottom, left:right] = proposals.scores[row]
    return scores


def _mask_evidence(
    model: Any, pyramid: Sequence[Tensor], birds: InstanceData, meta: dict[str, Any]
) -> Tensor:
    """For each bird, the mean over its box of the mask logits that are positive."""
    if hasattr(model, "roi_head"):
        return model.roi_head.mask_logits(pyramid, 0, meta, birds)[1].relu().mean((1, 2))
    logits = model.mask_head.protonet(pyramid[0])[0].permute(1, 2, 0) @ birds.coeffs.T
    (in_boxes,) = model.mask_head.crop_mask_preds([logits], [meta], [birds])
    return in_boxes.relu().sum((1, 2)) / in_boxes.count_nonzero((1, 2)).clamp(min=1)
