from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.workflows.export import ExportOptions, export


@command_for(ExportOptions, {"model": "MODEL"}, {"out": Flag(metavar="FILE")})
def command(options: ExportOptions) -> None:
    """Write a model as one ONNX file, which runs faster on a CPU and without PyTorch.

    \b
    Example:
      mmhen export work_dirs/hens --out hens.onnx
    """
    out = export.run(options)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.0f} MB). Give it to predict or test as the model.")
