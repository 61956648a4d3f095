"""MMDetection's `--cfg-options`."""

import ast
from collections.abc import Sequence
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


def parse_cfg_options(pairs: Sequence[str]) -> dict[str, Any]:
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise BadValueError(f'"{pair}" is not KEY=VALUE, such as train_dataloader.batch_size=2.')
        try:
            options[key] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            options[key] = text
    return options


CFG_OPTIONS = Flag(metavar="KEY=VALUE ...", parse_all=parse_cfg_options)
