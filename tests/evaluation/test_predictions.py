"""Saving and reusing a model's predictions of a split."""

import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mmhen.evaluation import predictions
from mmhen.evaluation.prediction_cache import CACHE, cached_predictions
from mmhen.evaluation.predictions import SplitPredictor
from mmhen.io.image import write_image
from mmhen.jobs import chunks
from mmhen.jobs.output_folder import OutputFolder
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask
from mmhen.workflows import test as testing
from mmhen.workflows.compare import compare

STORED = Path(__file__).parents[1] / "stored/0.1.0.zip"
BIRD = Instances.of((20, 30), [0], [Mask.from_pixels(np.ones((8, 8)), 2, 4)], [[2 / 3, 4, 10, 12]], 0.9)


class FakeModel:
    classes = ("hen",)
    threshold = 0.5
    card = SimpleNamespace(grey_range=None)
    workers = 8

    def __init__(self, stop_at=None):
        self.stop_at = stop_at
        self.seen = []

    def detect(self, frame, min_score=None):
        if frame.name == self.stop_at:
            raise KeyboardInterrupt
        self.seen.append(frame.name)
        return BIRD


@pytest.fixture
def truth(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in "abcd"]
    for path in paths:
        write_image(path, np.zeros((20, 30, 3), dtype=np.uint8))
    return LabelSet(("hen",), tuple(LabelledImage(path.stem, BIRD, path) for path in paths))


def predict(cache, truth, model, machine="here"):
    return cached_predictions(cache, truth, lambda work: SplitPredictor(model, truth, machine, work))


def test_the_time_leaves_out_reading_and_the_first_call(truth, monkeypatch):
    clock = [0]
    model = FakeModel()

    def read(*_):
        clock[0] += 100
        return np.zeros((20, 30, 3), dtype=np.uint8)

    def detect(frame, min_score=None):
        clock[0] += 2 if model.seen else 50
        model.seen.append(frame.name)
        time.sleep(0.01)
        return BIRD

    model.detect = detect
    monkeypatch.setattr(predictions, "load_model_input", read)
    monkeypatch.setattr(predictions, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    assert SplitPredictor(model, truth, "here", None).run().ms_per_image == 2000


def test_an_interrupted_split_goes_on_and_gives_the_same_results(truth, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        predict(tmp_path / "resumed", truth, FakeModel(stop_at="c"), "there")
    model = FakeModel()
    resumed = predict(tmp_path / "resumed", truth, model)
    predict(tmp_path / "whole", truth, FakeModel())
    assert set(model.seen) == {"c", "d"}
    assert resumed.timed_on == "here"
    assert (tmp_path / "resumed/results.json").read_bytes() == (tmp_path / "whole/results.json").read_bytes()
    for birds in resumed.predictions.values():
        assert (birds.boxes == BIRD.boxes).all()
        assert birds.masks == BIRD.masks


def test_a_damaged_chunk_is_predicted_again(truth, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        predict(tmp_path / "cache", truth, FakeModel(stop_at="d"))
    sorted(tmp_path.glob("cache/**/*.jsonl"))[1].write_text('{"name": ')
    model = FakeModel()
    assert len(predict(tmp_path / "cache", truth, model).predictions) == 4
    assert set(model.seen) == {"b", "d"}


def test_a_cache_that_another_command_holds_stops_nobody(truth, tmp_path):
    cache = tmp_path / "cache"
    with OutputFolder(cache, CACHE, resume=True):
        assert len(predict(cache, truth, FakeModel()).predictions) == 4
    predict(cache, truth, FakeModel())
    model = FakeModel()
    with OutputFolder(cache, CACHE, resume=True):
        assert len(predict(cache, truth, model).predictions) == 4
    assert not model.seen


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The run that mmhen 0.1.0 wrote, with its cache. Its data set is in the working folder."""
    shutil.unpack_archive(STORED, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mmhen.evaluation.prediction_cache.__version__", "0.1.0")
    return Path("reproduction/runs/tiny/seed0")


def test_a_released_cache_is_used_as_it_is(released, monkeypatch):
    before = sorted(released.rglob("*"))
    monkeypatch.setattr(testing, "load_model", None)
    assert testing.test(released, "data").ms_per_image == pytest.approx(32.867, abs=0.001)
    assert sorted(released.rglob("*")) == before


def test_a_released_cache_that_was_half_written_is_completed(released):
    (info,) = released.glob("predictions/*/info.json")
    expected = testing.test(released, "data").estimate("segm_AP").value
    info.unlink()
    assert testing.test(released, "data").estimate("segm_AP").value == pytest.approx(expected, abs=0.01)
    assert info.is_file()


def test_compare_goes_on_with_the_saved_predictions_of_an_exported_model(released, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("mmhen.workflows.compare.write_comparison", interrupt)
        compare("model.onnx", "tables", data="data")
    monkeypatch.setattr(predictions, "load_model_input", None)
    assert compare("model.onnx", "tables", data="data")["model"].estimate("segm_AP").value > 0.3
    assert not list(Path("tables").rglob("*.jsonl"))
