"""mmhen frames"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mmhen.cli import thermal_options as thermal
from mmhen.cli.console import print_table, say
from mmhen.errors import InputError

if TYPE_CHECKING:
    from mmhen.workflows.frames import KeyFrames


def command(
    videos: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos or files of temperatures, or folders of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder and a plot for each video.")],
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="LEVELS",
            help="The mean grey-level difference (0 to 255) from the last pick at which a frame is picked. "
            "By default it is chosen from the footage.",
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(metavar="N", help="Pick this many frames of each video, as unlike as can be."),
    ] = None,
    min_interval: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="The least time between picks. By default 1, or 0 with --threshold or --count.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LEFT,TOP,WIDTH,HEIGHT",
            help="A zone that does not count, such as a clock or colour bar, in pixels. Repeat for more.",
        ),
    ] = None,
    image_format: Annotated[
        str, typer.Option("--format", metavar="jpg|png", help="PNG is lossless.")
    ] = "jpg",
    counts: thermal.Counts = None,
    unit: thermal.Unit = None,
    emissivity: thermal.Emissivity = None,
    distance: thermal.Distance = None,
    air: thermal.Air = None,
    reflected: thermal.Reflected = None,
    humidity: thermal.Humidity = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace frames picked earlier.")] = False,
) -> None:
    """Pick the frames of a video that are worth labelling.

    FLIR sequences and matrices become grey PNGs that Labelme opens, and that keep their temperatures.

    \b
    Example:
      mmhen frames footage/ --out frames --min-interval 60 --exclude 0,0,420,60
    """
    from mmhen.imaging.zones import Zone
    from mmhen.prepare.frames.stills import draw_stills, holds_stills
    from mmhen.workflows.frames import SomeVideosFailedError, frames

    options = thermal.thermal_options(
        counts=counts,
        unit=unit,
        emissivity=emissivity,
        distance=distance,
        air=air,
        reflected=reflected,
        humidity=humidity,
    )
    problems: list[str] = []
    if stills := [path for path in videos if holds_stills(path)]:
        try:
            written = draw_stills(stills, out, thermal=options, overwrite=overwrite)
            say(f"Drew the temperatures of {len(written)} files in {out}, as images to label.")
        except InputError as error:
            problems += error.problems
    try:
        done = frames(
            [path for path in videos if path not in stills],
            out,
            threshold=threshold,
            count=count,
            min_interval_s=min_interval,
            exclude=[Zone.parse(zone) for zone in exclude or ()],
            image_format=image_format,
            thermal=options,
            overwrite=overwrite,
        )
    except SomeVideosFailedError as error:
        done = error.done
        problems += error.problems
    if done:
        _print(done, out, count)
    if problems:
        raise InputError(*problems)


def _print(done: Sequence["KeyFrames"], out: Path, count: int | None) -> None:
    rows = [
        (
            one.folder.name + (" (done before)" if one.done_before else ""),
            f"{one.duration_s:.1f}",
            one.frames_read,
            "" if one.threshold is None else f"{one.threshold:.2f}",
            len(one.files),
        )
        for one in done
    ]
    print_table(("Video", "Seconds", "Frames", "Threshold", "Picked"), rows)
    for one in done:
        if count and len(one.files) < count:
            say(f"{one.video}: has only {len(one.files)} frames that differ and lie far enough apart.")
    say(f"The {sum(len(one.files) for one in done)} key frames are in {out}, with a plot for each video.")
    say(f"Label them in Labelme or VIA, then run: mmhen prepare {out} --out DATASET")
