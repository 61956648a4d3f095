"""Imports MMDetection, the maintained line or the original, and makes it ready to run."""

import contextlib
import importlib
import io
import sys
import warnings

from mmhen.errors import InputError
from mmhen.models.importing import as_if_not_installed, collector_paused

with collector_paused():
    import torch

# pip checks this too, unless it was run with --no-deps.
if torch.__version__ < "2.10":
    raise InputError(
        "is too old. Before 2.10, a crafted checkpoint can run code even in its "
        'restricted loader. Run: pip install --upgrade "torch>=2.10" torchvision',
        code="not_installed",
        where=f"torch {torch.__version__}",
    )

# MMDetection imports these for its text models, its PAA head and its trackers. No command uses those, but a
# program that imports mmhen may.
_unused = ("transformers", "sklearn") if "mmhen.cli" in sys.modules else ()

with (
    collector_paused(),
    as_if_not_installed(*_unused),
    # The imports print notes on extras that we never use.
    warnings.catch_warnings(action="ignore"),
    contextlib.redirect_stdout(io.StringIO()),
):
    _operators = importlib.import_module("mmhen.models.operators")
    _operators.install()
    try:
        _mmdet = importlib.import_module("mmdet")
    except AssertionError as error:
        raise InputError(
            f"MMDetection does not start: {error} See docs/install.md.", code="not_installed"
        ) from error
    for _package in ("models", "datasets", "engine", "evaluation", "visualization"):
        importlib.import_module(f"mmdet.{_package}")

# The two stages of Mask R-CNN.
for _module in ("dense_heads.rpn_head", "layers.bbox_nms"):
    _names = vars(importlib.import_module(f"mmdet.models.{_module}"))
    _names["batched_nms"] = _operators.with_scores_like_boxes(_names["batched_nms"])

# The original MMEngine finds "mmdet::" configs through pkg_resources, which setuptools no longer has.
_configs = vars(importlib.import_module("mmengine.config.config"))
_is_installed = _configs["is_installed"]
_installed_path = _configs["get_installed_path"]
_configs["is_installed"] = lambda name: name == "mmdet" or _is_installed(name)
_configs["get_installed_path"] = lambda name: _mmdet.__path__[0] if name == "mmdet" else _installed_path(name)
