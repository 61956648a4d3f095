"""Tracked birds drawn over their frame, and cut out of it."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.imaging.draw import COLOURS
from mmhen.structures import Detections

_THUMBNAIL_PX = 224


def draw_tracks(
    pixels: np.ndarray, birds: Detections, scale: float, classes: Sequence[str], heading: str
) -> np.ndarray:
    """Each box with its id, in its class's colour or, with one class, its track's."""
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    font = ImageFont.load_default(max(10, picture.width // 110))

    def write(place: tuple[float, float], text: str, colour: tuple[int, int, int]) -> None:
        pen.rectangle(pen.textbbox(place, text, font), fill=colour)
        pen.text(place, text, "black", font)

    for box, label, bird in zip((birds.boxes * scale).tolist(), birds.labels, birds.ids, strict=True):
        colour = COLOURS[(label if len(classes) > 1 else bird) % len(COLOURS)]
        pen.rectangle(box, outline=colour, width=2)
        write((box[0], box[1]), str(bird), colour)
    left = 4.0
    for label, text in enumerate([heading, *classes], -1):
        write(
            (left, 2),
            text,
            COLOURS[label % len(COLOURS)] if label >= 0 and len(classes) > 1 else (255, 255, 255),
        )
        left += pen.textlength(text, font) + 10
    return np.array(picture)


def thumbnail(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A square around a box, with the box marked."""
    scale = _THUMBNAIL_PX / max(8, 1.8 * (box[2:] - box[:2]).max())
    shift = _THUMBNAIL_PX / 2 - scale * (box[:2] + box[2:]) / 2
    square = cv2.warpAffine(
        pixels, np.column_stack([np.eye(2) * scale, shift]), (_THUMBNAIL_PX, _THUMBNAIL_PX)
    )
    near, far = (box.reshape(2, 2) * scale + shift + [[-4], [4]]).round().astype(int).tolist()
    return cv2.rectangle(square, near, far, COLOURS[0], 2)
