import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from torch.torch_version import TorchVersion

from mmhen.models import stack

ROOT = Path(__file__).parents[2]


def test_the_import_is_silent_and_mends_what_was_imported_before_it():
    script = """
import numpy as np
import mmengine.config.config as configs
from mmdet.structures.mask import BitmapMasks
configs.is_installed = configs.get_installed_path = None  # The original MMEngine's fail too.
import mmhen.models
masks = BitmapMasks(np.ones((1, 8, 8), np.uint8), 8, 8)
print(masks.crop_and_resize(np.float32([[1, 1, 6, 6]]), (2, 2), np.array([0])).areas[0])
print(configs.Config._get_cfg_path("mmdet::_base_/default_runtime.py", "")[1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("4\nmmdet\n", "")


@pytest.mark.parametrize("version", ["2.5.1+cu121", "2.9.1"])
def test_a_torch_whose_loader_can_run_code_is_refused(monkeypatch, version, refused):
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    with refused("not_installed", naming=version):
        runpy.run_path(stack.__file__)


def test_the_set_up_beside_the_original_mmdetection_names_every_dependency():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    section = (ROOT / "docs" / "install.md").read_text("utf-8").partition("## Beside the original")[2]
    installed = set(re.findall(r"[\w-]+", section.split("```")[1]))
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in needed}
    assert {name for name in names if not name.startswith("onedl-")} <= installed
