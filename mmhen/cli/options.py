"""Options that several commands share."""

import ast
from typing import Annotated, Any

import typer

from mmhen.errors import InputError

Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. By default CUDA when present.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Runtime = Annotated[
    str | None,
    typer.Option(metavar="openvino|onnxruntime", help="What runs an exported model. By default OpenVINO."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster: tcp://127.0.0.1:8786"),
]
Tile = Annotated[bool, typer.Option("--tile", help="Run large frames in tiles of the training images' size.")]
Scale = Annotated[float | None, typer.Option(help="Scale each frame by this factor, and run it in tiles.")]
CfgOptions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE ...", help="Change the config, as in MMDetection: train_dataloader.batch_size=2"
    ),
]


def spread_cfg_options(arguments: list[str]) -> list[str]:
    """MMDetection's `--cfg-options a=1 b=2` as `--cfg-options a=1 --cfg-options b=2`."""
    spread: list[str] = []
    for argument in arguments:
        if spread[-2:-1] == ["--cfg-options"] and "=" in argument and not argument.startswith("-"):
            spread.append("--cfg-options")
        spread.append(argument)
    return spread


def parse_cfg_options(pairs: list[str] | None) -> dict[str, Any]:
    options = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise InputError(
                f"--cfg-options {pair}: expected KEY=VALUE, such as train_dataloader.batch_size=2."
            )
        try:
            options[key] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            options[key] = text
    return options
