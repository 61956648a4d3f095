"""MMDetection's `--cfg-options`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mmhen.cli.flags import Flag
from mmhen.errors import BadValueError


def repeat_cfg_options(arguments: Sequence[str]) -> list[str]:
    """Turn `--cfg-options a=1 b=2` into `--cfg-options a=1 --cfg-options b=2`."""
    repeated: list[str] = []
    for argument in arguments:
        if repeated[-2:-1] == ["--cfg-options"] and "=" in argument and not argument.startswith("-"):
            repeated.append("--cfg-options")
        repeated.append(argument)
    return repeated


def quieten_torch() -> None:
    """Call it before torch loads. With several processes, it would warn of an option that our models need."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")


def parse_cfg_options(pairs: Sequence[str]) -> dict[str, Any]:
    quieten_torch()
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise BadValueError(f'"{pair}" is not KEY=VALUE, such as train_dataloader.batch_size=2.')
        options[key] = _parse_value(text)
    return options


def _parse_value(text: str) -> Any:
    """Most values are numbers. They are read without torch, so that a wrong input is refused at once."""
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    from mmhen.engine.cfg_options import parse_value

    return parse_value(text)


CFG_OPTIONS = Flag(metavar="KEY=VALUE ...", parse_all=parse_cfg_options)
