from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import say
from mmhen.cli.options import Overwrite


def command(
    model: Annotated[Path, typer.Argument(help="A run folder or a checkpoint.")],
    out: Annotated[Path, typer.Option(help="The file to write.")],
    int8: Annotated[
        bool, typer.Option("--int8", help="Try 8-bit arithmetic, and keep it if validation accuracy holds.")
    ] = False,
    data: Annotated[
        Path | None, typer.Option(help="The data set that --int8 is tried on. By default the run's own.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as one ONNX file, which runs faster on a CPU and without PyTorch.

    \b
    Example:
      mmhen export work_dirs/hens --out hens.onnx
    """
    from mmhen.workflows.export import export

    export(model, out, int8=int8, data=data, overwrite=overwrite)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.0f} MB). Give it to predict or test as the model.")
