"""The script that checks a GPU runs on a CPU, and each of its checks can fail."""

import importlib.util
import math
from dataclasses import replace
from pathlib import Path

import pytest

from mmhen.engine import detector as detectors
from mmhen.engine.hooks import RunFolderHook
from mmhen.io.image import read_image


@pytest.fixture(scope="module")
def script():
    path = Path(__file__).parents[2] / "tools/benchmarks/check_gpu.py"
    spec = importlib.util.spec_from_file_location("check_gpu", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def tiny(script, monkeypatch):
    options = {"train_cfg.max_iters": 4, "train_cfg.val_interval": 2, "model.test_cfg.rpn.max_per_img": 10}
    size = script.SMALL._replace(
        frames=(2, 1, 1), timed_frames=1, training={"lite": {"cfg_options": options}}
    )
    monkeypatch.setattr(script, "SMALL", size)


def failed(checks):
    return [check.name for check in checks if check.passed is False]


def test_it_passes_on_a_cpu(script, tiny, capsys):
    assert script.main(["--device", "cpu", "--small"]) == 0
    assert capsys.readouterr().out.count("passed") == 4


def test_a_training_that_breaks_and_a_missing_device_exit_with_1(script, tiny, monkeypatch, capsys):
    monkeypatch.setattr(RunFolderHook, "before_train_iter", lambda *_, **__: 1 / 0)
    assert script.main(["--device", "cpu", "--small"]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().out
    assert script.main(["--device", "cuda:99"]) == 1


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, []),
        ({"losses": [4, 4]}, ["trains"]),
        ({"losses": [math.nan, 1]}, ["trains"]),
        ({"weight_sums": [2, 1]}, ["trains"]),
        ({"used_amp": False}, ["uses mixed precision"]),
        ({"steps": [0, 1]}, ["resumes"]),
        ({"weight_sums": [1, 3]}, ["resumes"]),
    ],
)
def test_each_fault_of_a_training_fails_its_check(script, fault, expected):
    first = script.Log([0, 1], [4, 3], [1, 1], [1, 1], used_amp=True, weight_sums=[1, 2])
    resumed = replace(first, steps=[2, 3], losses=[2, 1], weight_sums=[2, 3])
    assert failed(script.judge_training(first, replace(resumed, **fault), True, script.FULL)) == expected


@pytest.mark.parametrize("factor", [1, 0.5, math.nan])
def test_a_device_that_computes_otherwise_fails_the_agreement(script, trained_run, cages, factor):
    frames = [read_image(next(cages.glob("images/*/*.png")))]
    on_cpu = detectors.load_detector(trained_run, "cpu")
    other = detectors.load_detector(trained_run, "cpu")
    extract = other.model.extract_feat
    other.model.extract_feat = lambda images: tuple(factor * level for level in extract(images))
    checks = script._guarded("agrees", lambda: iter([script.check_agreement(on_cpu, other, frames)]))
    assert bool(failed(checks)) == (factor != 1)
