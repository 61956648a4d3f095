import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhen.imaging.grids import certainty
from mmhen.imaging.overlap import mask_areas, mask_intersections
from mmhen.imaging.ranking import downweight_duplicates
from mmhen.structures import Instances, Mask


def strips(*rows):
    """Each row is a label, a score, and the left and right of a bird ten pixels high."""
    masks = [Mask.from_pixels(np.ones((10, right - left)), left) for _, _, left, right in rows]
    return Instances.of((10, 100), [row[0] for row in rows], masks, scores=[row[1] for row in rows])


def test_certainty_is_the_iou_that_a_mask_can_expect():
    grids = np.array([[[1, 1], [0, 0]], [[0.8, 0.6], [0.4, 0.1]], [[0.2, 0], [0, 0]]])
    assert certainty(grids) == pytest.approx([1, 1.4 / 2.5, 0])


def test_one_bird_under_two_labels_counts_once_and_its_neighbour_stays():
    birds = downweight_duplicates(strips((0, 0.6, 0, 20), (1, 0.8, 1, 20), (0, 0.7, 16, 36)), threshold=0.5)
    assert birds.labels.tolist() == [1, 0, 0]
    assert birds.scores == pytest.approx([0.8, 0.7, 0.03])


@pytest.mark.parametrize(("huddle_score", "counted"), [(0.6, [3]), (0.4, [1])])
def test_a_bird_in_a_counted_huddle_is_not_counted_alone_as_well(huddle_score, counted):
    birds = downweight_duplicates(strips((1, 0.9, 0, 20), (3, huddle_score, 0, 80)), threshold=0.5)
    assert birds.above(0.5).labels.tolist() == counted


@given(
    st.lists(st.tuples(st.floats(0.01, 1), st.integers(0, 60), st.integers(1, 40)), min_size=1, max_size=8),
    st.floats(0.01, 0.9),
)
def test_the_counted_birds_are_apart_and_do_not_depend_on_weaker_detections(rows, threshold):
    birds = strips(*((0, score, left, left + width) for score, left, width in rows))
    counted = downweight_duplicates(birds, threshold).above(threshold)
    assert counted.masks == downweight_duplicates(birds.above(threshold), threshold).above(threshold).masks
    areas = mask_areas(counted.masks)
    assert (
        np.triu(mask_intersections(counted.masks, counted.masks), 1) <= 0.7 * np.minimum.outer(areas, areas)
    ).all()
