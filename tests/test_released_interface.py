"""A program that follows the docs of a release keeps working."""

import inspect
import json
import pkgutil
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from mmhen.io.image import read_image

STORED = Path(__file__).with_name("stored")
COMMANDS = json.loads((STORED / "0.1.0-interface.json").read_text("utf-8"))
NAMES = """
    mmhen.workflows.models.load_model mmhen.workflows.analyze_settings.Settings mmhen.errors.InputError
    mmhen.io.labels.read_labels mmhen.io.labels.write_labels mmhen.io.thermal.read_thermal
    mmhen.io.thermal.ThermalOptions mmhen.io.thermal.ThermalReader mmhen.tracking.tracker.BirdTracker
    mmhen.structures.Frame mmhen.structures.Detections mmhen.workflows.simulate.simulate_cages
    mmhen.workflows.simulate.simulate_cage_video mmhen.workflows.simulate.simulate_preening
"""


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_flags_and_its_python_arguments(name):
    released = {kind: words.split() for kind, words in COMMANDS[name].items()}
    command = import_module(f"mmhen.cli.{name}").command
    flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    assert set(released["flags"]) - flags == set()
    parameters = inspect.signature(pkgutil.resolve_name(f"mmhen.workflows.{name}:{name}")).parameters
    positional = [key for key, one in parameters.items() if one.kind is one.POSITIONAL_OR_KEYWORD]
    assert positional == released["positional"]
    assert set(released["keywords"]) - set(parameters) == set()


@pytest.mark.parametrize("name", NAMES.split())
def test_a_documented_name_is_where_it_was(name):
    assert callable(pkgutil.resolve_name(name))


def test_the_python_of_the_manual_runs(tmp_path, monkeypatch):
    from mmhen.structures import Frame
    from mmhen.workflows.compare import compare
    from mmhen.workflows.models import load_model
    from mmhen.workflows.score import score
    from mmhen.workflows.test import test

    shutil.unpack_archive(STORED / "0.1.0.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    run = "reproduction/runs/tiny/seed0"
    birds = load_model("model.onnx").detect(Frame("pen", read_image(Path("data/images/cage01/0000.png"))))
    assert min(mask.area for mask in birds.masks) > 0
    value, low, high, _ = test(run, "data").estimate("segm_AP")
    assert low <= value <= high
    results = str(next(Path(run).glob("predictions/*/results.json")))
    assert score(results, "data").estimate("segm_AP").value == pytest.approx(value, abs=0.02)
    rows = compare({"plain": [run], "other": [results]}, "comparison", data="data")
    assert rows["other"].difference(rows["plain"], "segm_AP").value == pytest.approx(0, abs=0.02)
