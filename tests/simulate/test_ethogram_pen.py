import numpy as np

from mmhen.simulate.ethogram_flock import BEHAVIOURS
from mmhen.simulate.ethogram_pen import EthogramPen
from mmhen.structures import Size


def test_every_behaviour_occurs_and_only_walking_hens_change_their_place():
    pen = EthogramPen(Size(128, 128), seed=0, duration_s=60)
    times_s = np.arange(0, 60, 0.25)
    labels = np.array([pen.labels_at(time_s) for time_s in times_s])
    places = np.array([[day.path.place_at(time_s)[:2] for day in pen.days] for time_s in times_s])
    moves = np.linalg.norm(np.diff(places, axis=0), axis=2) > 0
    is_steady = labels[1:] == labels[:-1]
    assert np.array_equal(moves[is_steady], labels[1:][is_steady] == BEHAVIOURS.index("walking"))
    assert (np.bincount(labels.ravel(), minlength=6) / labels.size > 0.03).all()
    assert np.array_equal(pen.frame(5).labels, labels[20])
