"""Birds drawn over their image."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.structures import UNSURE, Instances

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = (
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (230, 159, 0),
    (0, 114, 178),
    (213, 94, 0),
)
IGNORED_COLOUR = (160, 160, 160)


def draw_instances(
    pixels: np.ndarray,
    instances: Instances,
    classes: Sequence[str],
    scores: bool = False,
    captions: bool = True,
) -> np.ndarray:
    """A copy with tinted, outlined masks: a colour a class or, with one class, a colour a bird.

    A bird without a mask gets its box, and an ignored one is grey.
    """
    canvas = pixels.copy()
    thickness = max(1, round(max(pixels.shape[:2]) / 700))
    colours = [
        IGNORED_COLOUR if ignored else COLOURS[(label if len(classes) > 1 else row) % len(COLOURS)]
        for row, (label, ignored) in enumerate(zip(instances.labels, instances.ignored, strict=True))
    ]
    for mask, box, colour in zip(instances.masks, instances.boxes.round().astype(int), colours, strict=True):
        if mask is None:
            cv2.rectangle(canvas, box[:2].tolist(), box[2:].tolist(), colour, thickness + 1)
        elif mask.counts:
            inside = mask.crop()
            region = canvas[mask.window]
            region[inside] = region[inside] * 0.65 + np.multiply(colour, 0.35)
            contours, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            cv2.drawContours(canvas, contours, -1, colour, thickness, offset=(mask.left, mask.top))
    return _captioned(canvas, instances, classes, scores, colours) if captions else canvas


def _captioned(
    canvas: np.ndarray,
    instances: Instances,
    classes: Sequence[str],
    scores: bool,
    colours: Sequence[tuple[int, int, int]],
) -> np.ndarray:
    picture = Image.fromarray(canvas)
    pen = ImageDraw.Draw(picture)
    font = _font(max(10, round(max(canvas.shape[:2]) / 120)))
    for label, score, box, colour in zip(
        instances.labels, instances.scores, instances.boxes, colours, strict=True
    ):
        words = ["unsure"] if label == UNSURE else classes[label].split() if len(classes) > 1 else []
        text = " ".join([*words, f"{score:.2f}"] if scores else words)
        if text:
            width = pen.textlength(text, font)
            place = (max(0, min((box[0] + box[2] - width) / 2, picture.width - width)), box[1])
            pen.rectangle(pen.textbbox(place, text, font), fill=colour)
            pen.text(place, text, "black", font)
    return np.array(picture)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
