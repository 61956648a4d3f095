"""The settings of how a run is carried out: its seed, its environment, its logs and the scale of its rate."""

import copy
import sys
from importlib.util import find_spec
from typing import Any

from mmdet.registry import VISBACKENDS
from mmengine import Config

from mmhen.errors import InputError

LOG_EVERY_STEPS = 50
MAX_SEED = 2**31


def choose_seed(config: Config, given: int | None) -> int:
    """The seed that was given, or else the config's, or else 0."""
    seed = (config.get("randomness") or {}).get("seed", 0) if given is None else given
    return _whole_number(seed, "randomness.seed", least=0)


def rate_scaling(config: Config, asked: bool, usual_batch_size: int) -> dict[str, Any] | None:
    """MMEngine's `auto_scale_lr`, if it is on. `usual_batch_size` is that of the config's file."""
    stated = config.get("auto_scale_lr") or {}
    if not (asked or stated.get("enable")):
        return None
    size = _whole_number(stated.get("base_batch_size", usual_batch_size), "auto_scale_lr.base_batch_size")
    return {"enable": True, "base_batch_size": size}


def run_settings(stated: Config, seed: int) -> dict[str, Any]:
    """The sections that the fitted config lacks. A run may be resumed with other logs and another machine."""
    content = copy.deepcopy(stated.to_dict())
    environment = content.get("env_cfg") or {}
    # MMEngine would fork on macOS, where that can crash the child.
    start_method = "fork" if sys.platform == "linux" else "spawn"
    environment["mp_cfg"] = {"mp_start_method": start_method} | (environment.get("mp_cfg") or {})
    deterministic = (content.get("randomness") or {}).get("deterministic", False)
    return {
        "randomness": {"seed": seed, "deterministic": deterministic},
        "env_cfg": environment,
        "log_processor": (content.get("log_processor") or {}) | {"by_epoch": False},
        "vis_backends": _other_backends(content),
    }


def log_interval(stated: Config) -> int:
    logger = (stated.get("default_hooks") or {}).get("logger") or {}
    return _whole_number(logger.get("interval", LOG_EVERY_STEPS), "default_hooks.logger.interval")


def _other_backends(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that either list names. The run folder takes the place of `LocalVisBackend`."""
    backends = {}
    for stated in content.get("vis_backends"), (content.get("visualizer") or {}).get("vis_backends"):
        for backend in stated if isinstance(stated, list | tuple) else [stated] if stated else []:
            name = backend.get("type") if isinstance(backend, dict) else None
            if not (isinstance(name, str) and VISBACKENDS.get(name)):
                cause = f"{backend!r} is not a backend. Give a type such as TensorboardVisBackend."
                raise InputError(cause, code="unknown_name", where="vis_backends")
            backends[name] = backend
    backends.pop("LocalVisBackend", None)
    for name in backends:
        package = name.removesuffix("VisBackend").lower()
        if VISBACKENDS.get(name).__module__.startswith("mmengine.") and not find_spec(package):
            cause = f"{name} needs a package that is missing. Run: pip install {package}"
            raise InputError(cause, code="not_installed", where="vis_backends")
    return list(backends.values())


def _whole_number(value: Any, key: str, least: int = 1) -> int:
    if type(value) is not int or not least <= value <= MAX_SEED:
        cause = f"expected a whole number from {least} to {MAX_SEED:,}, and not {value!r}."
        raise InputError(cause, code="invalid_value", where=key)
    return value
