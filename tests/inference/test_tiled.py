import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.imaging.overlap import mask_iou
from mmhen.inference.model import Model
from mmhen.inference.scaling.monitor import ScaleMonitor
from mmhen.inference.tiled import TiledModel
from mmhen.structures import Frame, Instances, Mask, ModelCard

PIPELINE = [{"type": "Resize", "scale": (96, 64), "keep_ratio": True}]
CARD = ModelCard("exact", ("hen",), 0.5, {}, PIPELINE, (64, 96), (16, 22), "")


class Exact(Model):
    """Each grey level is a bird."""

    def __init__(self):
        super().__init__(CARD, capacity=1000)

    def run(self, pixels, min_score, widen):
        assert pixels.shape[:2] == CARD.image_size
        return birds_in(pixels)


def birds_in(pixels):
    masks = [Mask.from_pixels(pixels[..., 0] == level) for level in np.unique(pixels) if level]
    return Instances.of(pixels.shape[:2], [0] * len(masks), masks, scores=0.9)


def flock(seed, size, longest=10):
    """Birds that may touch, but do not hide each other."""
    rng, pixels = np.random.default_rng(seed), np.zeros((*size, 3), np.uint8)
    for level in range(1, 120):
        bird = np.zeros(size, np.uint8)
        centre, axes = rng.integers(size[::-1]).tolist(), (int(rng.integers(5, longest + 1)), 5)
        cv2.ellipse(bird, centre, axes, rng.uniform(0, 180), 0, 360, 1, -1)
        if not pixels[bird > 0].any():
            pixels[bird > 0] = level
    return pixels


def assert_same_birds(found, truth):
    assert len(found) == len(truth)
    assert mask_iou(truth.masks, found.masks).max(axis=1) == pytest.approx(1)


@given(st.integers(0, 10**6), st.integers(30, 200), st.integers(60, 260))
def test_every_bird_of_a_large_frame_is_found_once_and_whole(seed, height, width):
    pixels = flock(seed, (height, width))
    assert_same_birds(TiledModel(Exact()).detect(Frame("flock", pixels)), birds_in(pixels))


def test_a_huddle_longer_than_a_tile_is_joined_from_its_parts():
    pixels = np.zeros((100, 300, 3), np.uint8)
    pixels[30:70, 20:280] = 7
    assert_same_birds(TiledModel(Exact()).detect(Frame("huddle", pixels)), birds_in(pixels))


class Jumpy(Exact):
    """It takes a spot for a bird only in the tile's left quarter."""

    def run(self, pixels, min_score, widen):
        birds = birds_in(pixels)
        return birds[birds.boxes[:, 2] <= 24]


@pytest.mark.parametrize(("left", "count"), [(72, 0), (84, 1)])
def test_a_place_in_two_tiles_is_judged_by_the_tile_whose_centre_is_nearer(left, count):
    # The tiles span 0 to 96 and 68 to 164, so 82 lies midway between their centres.
    pixels = np.zeros((64, 164, 3), np.uint8)
    pixels[30:36, left : left + 6] = 7
    assert len(TiledModel(Jumpy()).detect(Frame("spot", pixels))) == count


def test_birds_found_at_a_scale_are_returned_in_the_frames_own_pixels():
    pixels = flock(3, (150, 200)).repeat(2, axis=0).repeat(2, axis=1)
    assert_same_birds(TiledModel(Exact(), scale=0.5).detect(Frame("flock", pixels)), birds_in(pixels))


@pytest.mark.parametrize(
    ("size", "side", "scale", "advice"),
    [
        ((640, 960), 16, None, "tile=True"),
        ((64, 96), 16, None, ""),
        ((80, 120), 20, None, ""),
        ((80, 120), 10, None, "scale=1.6"),
        ((640, 960), 40, 1, "scale=0.4"),
        ((640, 960), 40, 0.4, ""),
    ],
)
def test_birds_are_never_taken_out_of_the_models_range_without_a_word(capsys, size, side, scale, advice):
    watch = ScaleMonitor(CARD, scale)
    watch.see("pen.jpg", Instances.of(size, [0] * 30, boxes=[[0, 0, side, side]] * 30))
    watch.finish()
    said = capsys.readouterr().err
    assert advice in said if advice else not said
