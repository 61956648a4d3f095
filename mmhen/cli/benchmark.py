from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.cli.options import Device, Runtime, Scale, Tile


def command(
    model: Annotated[Path, typer.Argument(help="A run folder, a checkpoint or an exported model.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, folders and videos.")],
    frames: Annotated[int, typer.Option(help="How many frames to time.")] = 100,
    tile: Tile = False,
    scale: Scale = None,
    device: Device = None,
    runtime: Runtime = None,
) -> None:
    """Measure the time of each stage, frames a second and peak memory on this machine.

    \b
    Example:
      mmhen benchmark hens.onnx pen1.mp4
    """
    from mmhen.workflows.benchmark import benchmark

    timed = benchmark(model, inputs, frames=frames, tile=tile, scale=scale, device=device, runtime=runtime)
    print_table(["Stage", "ms a frame"], [(stage, f"{ms:.1f}") for stage, ms in timed.stage_ms.items()])
    say(f"{timed.frames_per_s:.1f} frames a second from files to results, over {timed.frames} frames.")
    say(f"Ran on {timed.runtime}, {timed.workers} at a time, with {timed.birds_per_frame:.0f} birds a frame.")
    say(f"Peak memory: {timed.peak_bytes / 1e6:.0f} MB.")
