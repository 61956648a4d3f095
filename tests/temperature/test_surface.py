import math
from dataclasses import replace

import numpy as np
import pytest

from mmhen.io.thermal import read_thermal
from mmhen.simulate.cages import Cage
from mmhen.structures import Mask, Size, ThermalFrame
from mmhen.temperature.surface import background_c, clear_of_birds, measure_birds

SIZE = Size(80, 120)


def box(left, top, right, bottom):
    return Mask.from_pixels(np.ones((bottom - top, right - left), bool), left, top)


HEN = box(10, 10, 50, 50)


def scene():
    """A hen of 30 °C with a head of 38, before a wall of 20."""
    celsius = np.full(SIZE, 20, np.float32)
    celsius[HEN.window] = 30
    celsius[15:21, 40:46] = 38
    return celsius


def frame(celsius, zoom=1, **more):
    pixels = np.zeros((celsius.shape[0] * zoom, celsius.shape[1] * zoom, 3), np.uint8)
    return ThermalFrame("hen", pixels, celsius=celsius, **more)


def surface(celsius, mask=HEN, margin=None, **more):
    return measure_birds(frame(celsius, **more), [mask], [False], margin)[0].surface


def test_a_hen_s_figures_match_a_case_worked_by_hand():
    hen = surface(scene(), margin=0)
    assert hen[:6] == pytest.approx((30 + 8 * 36 / 1600, 30, 38, 38, False, 1600))


def test_one_hot_pixel_is_a_maximum_but_no_head():
    celsius = scene()
    celsius[40, 20] = 55
    hen = surface(celsius)
    assert (hen.max_c, hen.hottest_c) == (55, 38)


def test_the_margin_keeps_a_hot_feeder_at_the_mask_s_edge_out():
    celsius = scene()
    celsius[48:] = 45
    assert surface(celsius, margin=0).max_c == 45
    assert surface(celsius, margin=2).max_c == surface(celsius).max_c == 38


def test_the_margin_is_in_the_pixels_of_the_picture():
    assert surface(scene(), margin=6, zoom=2).pixels == 34 * 34


@pytest.mark.parametrize("bar", [np.s_[:, 24:27], np.s_[33:35], np.eye(*SIZE, dtype=bool)])
def test_a_cage_bar_does_not_cool_the_hen_behind_it(bar):
    celsius = scene()
    celsius[celsius == 38] = 30
    celsius[bar] = 22
    assert surface(celsius).mean_c == 30


@pytest.mark.parametrize(("bar_c", "width"), [(29.4, 2), (34, 2), (20, 3), (24, 6)])
def test_faint_warm_wide_and_wall_coloured_bars_are_left_out_and_counted(bar_c, width):
    celsius = np.full((240, 320), 20, np.float32)
    hen = box(100, 80, 180, 160)
    celsius[hen.window] = 30
    celsius[:, 130 : 130 + width] = bar_c
    measured = surface(celsius, hen, margin=0)
    assert (measured.mean_c, measured.max_c) == (30, 30)
    assert width / 80 <= measured.bar_share <= (width + 2) / 80


def test_lines_that_end_with_the_bird_are_no_bars():
    celsius = scene()
    celsius[10:50, 14:40:6] = 27
    hen = surface(celsius, margin=0)
    assert (hen.pixels, hen.bar_share) == (HEN.area, 0)
    assert hen.mean_c == pytest.approx(celsius[HEN.window].mean())


def test_a_leg_in_a_loose_outline_is_no_warm_bar():
    celsius = np.full(SIZE, 20, np.float32)
    celsius[:, 28:31] = 33
    assert surface(celsius).max_c == 33


def test_a_simulated_cages_bars_are_left_out():
    cage = Cage(Size(480, 640), seed=1)
    truth = cage.frame(1)
    hens = measure_birds(frame(truth.celsius), truth.birds, [False] * len(truth.birds))
    measured = np.any([hen.cells.to_pixels(cage.size) for hen in hens], axis=0)
    on_birds = np.any([bird.to_pixels(cage.size) for bird in truth.birds], axis=0)
    assert (cage.bars[measured] > 0.5).mean() < (cage.bars[on_birds] > 0.5).mean() / 4


def test_a_head_at_the_top_of_the_scale_is_a_lower_bound():
    celsius = scene()
    assert surface(celsius, at_least=celsius == 38).at_least
    assert not surface(celsius, at_least=celsius == 20).at_least


def test_plumage_below_the_scale_leaves_a_head_but_no_mean():
    hen = surface(scene(), at_most=(scene() < 38) & (np.arange(120) < 35))
    assert hen.hottest_c == 38
    assert math.isnan(hen.mean_c)


def test_a_hen_under_an_overlay_or_thinner_than_the_margin_gets_no_number():
    celsius = scene()
    celsius[:, :35] = np.nan
    for hen in surface(celsius), surface(scene(), box(10, 10, 50, 14), margin=2):
        assert np.isnan(hen[:4]).all()
        assert hen.note


def test_a_neighbour_s_head_inside_a_loose_outline_is_not_hers():
    celsius = scene()
    celsius[10:50, 50:90] = 30
    loose = box(38, 10, 90, 50)
    assert measure_birds(frame(celsius), [HEN, loose], [False, False])[1].surface.hottest_c == 30


def test_the_background_is_not_warmed_by_the_feeder_nor_read_off_the_end_of_the_scale():
    celsius = scene()
    celsius[65:] = 33
    view = frame(celsius)
    free = clear_of_birds([HEN], SIZE)
    assert background_c(view, free) == 20
    assert math.isnan(background_c(replace(view, at_most=celsius == 20), free))


def test_simulated_heads_read_their_true_temperature():
    truth = Cage(Size(360, 480), seed=1).frame(2)
    hens = measure_birds(frame(truth.celsius), truth.birds, [False] * len(truth.birds))
    assert np.nanmedian(np.abs([hen.surface.hottest_c for hen in hens] - truth.head_c)) < 0.15


def test_a_fold_in_the_plumage_is_no_cage_bar():
    celsius = scene()
    celsius[30:32, 21:39] = 27
    assert surface(celsius, margin=0).pixels == HEN.area


@pytest.mark.parametrize("name", ["ducks_i7", "flying_fox_e60bx", "floor_e60"])
def test_a_mask_over_a_whole_flir_frame_reads_the_mean_and_maximum_of_its_export(real_data, name):
    exported = np.genfromtxt(real_data / f"radiometric/{name}.csv")
    view = next(read_thermal(real_data / f"radiometric/{name}.jpg"))
    whole = measure_birds(view, [box(0, 0, *view.celsius.shape[::-1])], [False], margin=0)[0].surface
    assert (whole.mean_c, whole.max_c) == pytest.approx((exported.mean(), exported.max()), abs=0.1)


@pytest.mark.parametrize("width", [2, 4])
def test_sensor_noise_is_no_cage_bar_and_hides_none(width):
    celsius = scene() + np.random.default_rng(0).normal(0, 0.4, SIZE).astype(np.float32)
    assert surface(celsius, margin=0).pixels == HEN.area
    celsius[:, 24 : 24 + width] -= 6
    assert surface(celsius).median_c == pytest.approx(30, abs=0.05)
    assert surface(celsius).mean_c == pytest.approx(30.27, abs=0.06)


def test_a_background_that_is_mostly_off_the_bar_is_not_taken_from_its_warm_rest():
    celsius = np.full((40, 40), np.nan, np.float32)
    celsius[:12] = 36
    frame = ThermalFrame("a", np.zeros((40, 40, 3), np.uint8), celsius=celsius, method="estimated")
    assert np.isnan(background_c(frame, np.ones((40, 40), bool)))
    assert background_c(frame, np.indices((40, 40))[0] < 20) == 36
