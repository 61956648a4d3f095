from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import say
from mmhen.cli.options import Device, Overwrite
from mmhen.cli.scores import print_scores


def command(
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("work_dirs/demo"),
    steps: Annotated[
        int | None, typer.Option(min=1, help="Training steps, for a quicker or better model.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="Without internet: a MobileNetV3 file, or none for random.")
    ] = None,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Simulate footage of hens, then train, test, predict and write reports. It takes a few minutes.

    \b
    Example:
      mmhen demo
    """
    from mmhen.workflows.demo import STEPS, demo

    print_scores(demo(out, steps=steps or STEPS, weights=weights, overwrite=overwrite, device=device).scores)
    say("The footage is simulated, so these scores say nothing about real birds.")
    say(f"Wrote {out}: look at predictions.png, predictions/overlays/cage.mp4 and run/curves.png.")
    say("The reports are preening/report.html, huddles/report.html and temperature/report.html.")
    say("Preening is measured from the simulator's own boxes; the other two use the trained model.")
    say("Next, with your own labels: mmhen prepare --help")
