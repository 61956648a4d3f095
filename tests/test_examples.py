"""The examples in the docstrings, run in a folder that holds the files which they name."""

import doctest
import importlib
import re
import shutil
from pathlib import Path

import pytest

from mmhen.io.image import read_image, write_image

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("mmhen/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]
FILES = {
    "hens.onnx": "model.onnx",
    "pen1.mp4": "cage.mp4",
    "flir.png": "celsius.png",
    "scoring.boris": "analysis/events.boris",
    "paper.yml": "paper.yml",
    "tiny.py": "tiny.py",
    "data/hens": "data",
    "labels": "labelme",
    "work_dirs/hens": "reproduction/runs/tiny/seed0",
    "pen1": "analysis",
}


@pytest.fixture
def example_folder(tmp_path, monkeypatch):
    stored, here = tmp_path / "stored", tmp_path / "here"
    shutil.unpack_archive(ROOT / "tests/stored/0.1.0.zip", stored)
    (stored / "labelme/via.json").unlink()
    shutil.rmtree(stored / "analysis/agreement")
    here.mkdir()
    for name, source in FILES.items():
        (shutil.copytree if (stored / source).is_dir() else shutil.copy)(stored / source, here / name)
    shutil.copy(next(here.glob("work_dirs/hens/predictions/*/results.json")), here / "results.json")
    write_image(here / "pen.jpg", read_image(stored / "data/images/cage01/0000.png"))
    monkeypatch.chdir(here)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_give_what_they_show(module, example_folder):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=flags)
    assert failed == 0
    assert attempted or "+SKIP" in Path(importlib.import_module(module).__file__).read_text("utf-8")


def test_the_python_page_of_the_manual_runs(example_folder, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    exec("\n".join(blocks), names := {})
    assert len(names["table"]) == len(names["birds"]) > 0
    assert capsys.readouterr().out == "invalid_value threshold\n"
