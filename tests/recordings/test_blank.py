import cv2
import numpy as np
import pytest

from mmhen.recordings.blank import is_blank
from mmhen.simulate.pens import Pen
from mmhen.structures import Size


@pytest.mark.parametrize(
    ("light", "floor", "blank"),
    [(0.1, 12, False), ((0.1, 0, 0), 0, False), (0.01, 12, True), (0, (20, 20, 200), True)],
    ids=["dimmed", "a red night light", "lights off", "a blue screen"],
)
def test_it_is_contrast_that_shows_a_bird_and_not_noise_or_the_recorders_clock(light, floor, blank):
    pen = Pen(Size(360, 640), 0, 1, birds=3).frame(0).pixels
    noise = np.random.default_rng(0).normal(0, 6, pen.shape)
    pixels = (pen * np.array(light) + floor + noise).clip(0, 255).astype(np.uint8)
    cv2.putText(pixels, "2025-03-14 23:00:01", (10, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    assert is_blank(pixels) == blank
