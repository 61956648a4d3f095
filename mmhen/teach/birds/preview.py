"""A sheet that shows the model's birds."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.imaging.draw import draw_instances
from mmhen.structures import Instances

_WIDTH_PX = 1920
_CAPTION_PX = 28
_SMALLEST_BIRD_PX = 45


def draw_preview(panels: Sequence[tuple[str, np.ndarray, Instances]], bird_share: float) -> np.ndarray:
    """Each frame below its caption. `bird_share` is a bird's length over the frame's width."""
    columns = int(np.clip(bird_share * _WIDTH_PX // _SMALLEST_BIRD_PX, 1, min(2, len(panels))))
    width = _WIDTH_PX // max(columns, 1 + (bird_share > 0.06))
    height = min(width, max(round(width * pixels.shape[0] / pixels.shape[1]) for _, pixels, _ in panels))
    sheet = Image.new(
        "RGB", (columns * width, math.ceil(len(panels) / columns) * (height + _CAPTION_PX)), "white"
    )
    pen = ImageDraw.Draw(sheet)
    for number, (caption, pixels, birds) in enumerate(panels):
        left = number % columns * width
        top = number // columns * (height + _CAPTION_PX)
        picture = Image.fromarray(draw_instances(pixels, birds, ("bird",), captions=False))
        scale = min((width - 4) / picture.width, height / picture.height)
        sheet.paste(
            picture.resize([max(1, round(side * scale)) for side in picture.size]),
            (left + 2, top + _CAPTION_PX),
        )
        pen.text((left + 4, top + 5), caption, "black", ImageFont.load_default(16))
    return np.array(sheet)
