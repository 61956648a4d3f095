from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import say
from mmhen.cli.options import Device, Overwrite, Runtime, Scale, Tile
from mmhen.cli.thermal_options import Counts, Exclude, Unit, thermal_options
from mmhen.errors import InputError


def command(
    model: Annotated[Path, typer.Argument(help="A run folder, a checkpoint or an exported model.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, videos, thermal files and folders.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    threshold: Annotated[
        float | None, typer.Option(help="The lowest score that is kept. By default the model's own.")
    ] = None,
    tile: Tile = False,
    scale: Scale = None,
    overlays: Annotated[bool, typer.Option(help="Draw the birds on each image and video.")] = True,
    to: Annotated[
        str | None,
        typer.Option(metavar="labelme|via", help="Also write label files to correct in that tool."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Build the model from this config.")] = None,
    exclude: Exclude = None,
    counts: Counts = None,
    unit: Unit = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted prediction.")] = False,
    overwrite: Overwrite = False,
    device: Device = None,
    runtime: Runtime = None,
) -> None:
    """Find and outline the birds in images, folders or video.

    \b
    Example:
      mmhen predict work_dirs/hens pen1.mp4 photos --out predictions
    """
    from mmhen.inference.predictions import OVERLAYS, RESULTS
    from mmhen.workflows.predict import predict

    done = predict(
        model,
        inputs,
        out,
        threshold=threshold,
        tile=tile,
        scale=scale,
        overlays=overlays,
        to=to,
        config=config,
        thermal=thermal_options(counts=counts, unit=unit, exclude=exclude),
        resume=resume,
        overwrite=overwrite,
        device=device,
        runtime=runtime,
    )
    say(
        f"Found {done.birds / max(done.frames, 1):.1f} birds a frame ({done.birds} in {done.frames} frames), "
        f"at a score of {done.threshold:.2f} or more."
    )
    say(f"Wrote {out / RESULTS}" + (f" and {out / OVERLAYS}." if overlays else "."))
    if done.labels:
        say(f"Wrote {done.labels}: model-labelled, to be corrected in {to}.")
    if done.unreadable:
        raise InputError(*done.unreadable)
