import cv2
import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from mmhen.imaging.outline import EDITABLE, outlines, single_outline
from mmhen.structures import Mask, Size


def iou(polygons, pixels):
    rles = coco_mask.frPyObjects([polygon.ravel().tolist() for polygon in polygons], *pixels.shape)
    filled = coco_mask.decode(coco_mask.merge(rles)).astype(bool)
    return (filled & pixels).sum() / (filled | pixels).sum()


@given(arrays(bool, (9, 12)).filter(np.any))
def test_any_specks_and_holes_survive_as_polygons(pixels):
    mask, size = Mask.from_pixels(pixels), Size(*pixels.shape)
    assert iou(outlines(mask, size), pixels) >= 0.99
    assert iou(outlines(mask, size, EDITABLE), pixels) >= 0.98
    assert iou([single_outline(mask, size)], pixels) >= 0.99


def test_a_predicted_bird_has_few_enough_vertices_to_correct_by_hand():
    pixels = cv2.ellipse(np.zeros((200, 200), np.uint8), (100, 100), (70, 40), 30, 0, 360, 1, -1).astype(bool)
    pixels[5, 5], pixels[100, 100] = True, False
    (polygon,) = outlines(Mask.from_pixels(pixels), Size(200, 200), EDITABLE)
    assert len(polygon) <= 40
    assert iou([polygon], pixels) >= 0.98


def test_overlapping_parts_past_the_edge_become_one_outline_inside_the_image():
    size = Size(40, 40)
    mask = Mask.from_polygons([[-20, 5, 30, 10, 20, 35], [10, 8, 60, 20, 12, 30]], size)
    outline = single_outline(mask, size)
    assert 0 <= outline.min() <= outline.max() <= 40
    assert iou([outline], mask.to_pixels(size)) >= 0.99
