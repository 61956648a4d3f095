"""Masks under a change of scale or view, each worked on within its own box."""

from dataclasses import replace

import cv2
import numpy as np

from mmhen.structures import Instances, Mask, Size


def warp_pixels(values: np.ndarray, matrix: np.ndarray, size: Size) -> np.ndarray:
    """Apply a 2×3 matrix that is stated for pixel corners, as boxes are. OpenCV's is for pixel centres."""
    centred = np.column_stack([matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5])
    return cv2.warpAffine(values, centred, (size.width, size.height), flags=cv2.INTER_LINEAR)


def warp_box(box: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    corners = box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) @ matrix[:, :2].T + matrix[:, 2]
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)])


def warp_instances(instances: Instances, matrix: np.ndarray, size: Size) -> tuple[Instances, np.ndarray]:
    """The birds that stay in an image of `size`, and the share of each that is in view."""
    limits = (size.width, size.height) * 2
    boxes = []
    masks = []
    in_view = []
    for box, mask in zip(instances.boxes, instances.masks, strict=True):
        whole = warp_box(box, matrix)
        box = whole.clip(0, limits)
        share = np.prod(box[2:] - box[:2]) / max(np.prod(whole[2:] - whole[:2]), 1e-9)
        if mask is not None and share > 0:
            expected_area = mask.area * abs(np.linalg.det(matrix[:, :2]))
            placed = np.column_stack([matrix[:, :2], matrix @ (mask.left, mask.top, 1)])
            mask = _threshold_warped(mask.crop().astype(np.float32), placed, size)
            box = np.array(mask.box)
            share = mask.area / max(expected_area, 1e-9)
        boxes.append(box)
        masks.append(mask)
        in_view.append(share)
    shares = np.array(in_view)
    warped = replace(instances, size=size, boxes=np.reshape(boxes, (-1, 4)).astype(float), masks=tuple(masks))
    return warped[shares > 0], shares[shares > 0]


def _threshold_warped(values: np.ndarray, matrix: np.ndarray, size: Size) -> Mask:
    span = warp_box(np.array([0, 0, values.shape[1], values.shape[0]]), matrix)
    left, top = np.floor(span[:2]).clip(0).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(span[2:]), (size.width, size.height)).astype(int).tolist()
    if right <= left or bottom <= top or not values.size or not np.linalg.det(matrix[:, :2]):
        return Mask(0, 0, 0, 0, b"")
    local = matrix - np.array([[0, 0, left], [0, 0, top]])
    return Mask.from_pixels(warp_pixels(values, local, Size(bottom - top, right - left)) >= 0.5, left, top)
