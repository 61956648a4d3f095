"""Imports MMDetection, with working operators and without its notes on extras that we never use."""

import contextlib
import importlib
import io
import warnings

from mmhen.models import operators

with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
    warnings.simplefilter("ignore")
    operators.install()
    for _package in ("models", "datasets", "engine", "evaluation", "visualization"):
        importlib.import_module(f"mmdet.{_package}")
