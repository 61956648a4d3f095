import numpy as np

from mmhen.evaluation.report.side_by_side import otsu


def test_otsu_separates_bright_birds_from_dark_litter():
    inside = np.zeros((48, 160), dtype=bool)
    inside[4:38, 2:36] = True
    grey = np.where(inside, 90, 30) + np.random.default_rng(0).integers(0, 20, inside.shape)
    assert (otsu(np.dstack([grey] * 3).astype(np.uint8)).astype(bool) == inside).all()
