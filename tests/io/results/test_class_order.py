import json
from itertools import permutations

import numpy as np
import pytest

from mmhen.io.results import read_results
from mmhen.structures import Instances, LabelledImage, LabelSet, Size

CLASSES = ("half", "whole", "few", "many")


def truth_of(labels):
    boxes = [(10 * n, 0, 10 * n + 8, 10) for n in range(len(labels))]
    birds = Instances.of(Size(10, 1000), labels, [None] * len(labels), boxes)
    return LabelSet(CLASSES, (LabelledImage("a.png", birds),))


def save(folder, numbers, form="txt"):
    if form == "txt":
        rows = (f"{number} {(10 * n + 4) / 1000} 0.5 0.008 1 0.9\n" for n, number in enumerate(numbers))
        (folder / "a.txt").write_text("".join(rows))
        return folder / "a.txt"
    image = {"image_id": "a", "file_name": "a.png", "score": 0.9}
    rows = [image | {"category_id": int(k) + 1, "bbox": [10 * n, 0, 8, 10]} for n, k in enumerate(numbers)]
    (folder / "predictions.json").write_text(json.dumps(rows))
    return folder / "predictions.json"


@pytest.mark.parametrize("form", ["txt", "json"])
def test_perfect_results_in_any_other_order_are_refused_until_it_is_given(tmp_path, refused, form):
    labels = [0, 1, 1, 1, 1, 2, 3]
    truth = truth_of(labels)
    for order in list(permutations(CLASSES))[1:]:
        path = save(tmp_path, [order.index(CLASSES[label]) for label in labels], form)
        with refused("mismatch", path=path, option="names"):
            read_results(path, truth)
        (names := tmp_path / "order.names").write_text("\n".join(order))
        assert read_results(path, truth, names)["a.png"].labels.tolist() == labels


def test_an_imperfect_model_in_another_order_is_refused(tmp_path, refused):
    labels = np.arange(60) % 4
    numbers = np.where(np.arange(60) % 5 == 0, 1, (labels + 1) % 4)
    with refused("mismatch", option="names"):
        read_results(save(tmp_path, numbers), truth_of(labels))


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        ([1] * 54 + [0] * 6, [0] * 60),
        (np.arange(60) % 4, np.random.default_rng(0).integers(4, size=60)),
        ([1] * 30 + [2], [1] * 30 + [3]),
        ([1] * 30 + [2] * 20, [1] * 50),
        ([0, 1], []),
    ],
    ids=["one class for all", "guesses", "one rare bird wrong", "one class never found", "nothing found"],
)
def test_a_model_that_is_merely_bad_is_read_as_it_is(tmp_path, labels, numbers):
    assert read_results(save(tmp_path, numbers), truth_of(labels))["a.png"].labels.tolist() == list(numbers)
