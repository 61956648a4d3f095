from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli import thermal_options as thermal
from mmhen.cli.console import say
from mmhen.cli.label_options import ClassAttributeOption
from mmhen.cli.options import Device, Overwrite, Runtime, Scale, Scheduler, Tile
from mmhen.errors import InputError

_SHOWN = 10


def command(
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="MODEL INPUT...",
            help="A run folder, checkpoint or exported model, then thermal files and folders. "
            "With --labels there is no MODEL, and INPUT is by default the labelled images.",
        ),
    ] = None,
    labels: Annotated[
        list[Path] | None, typer.Option(help="Take the masks from a label file or folder; repeat for more.")
    ] = None,
    recordings: Annotated[
        Path | None, typer.Option(help="A CSV sheet with each file's cage, start time and other columns.")
    ] = None,
    zones: Annotated[Path | None, typer.Option(help="The cages, drawn and named in Labelme or VIA.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help='When a lone file starts, like "2025-03-14 06:00".')
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The time between stills, in the order of their names."),
    ] = None,
    sample_fps: Annotated[
        float | None, typer.Option(help="Frames a second to measure in a video. 0.1 is enough for alerts.")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            metavar="PX", help="How much of a mask's edge is left out. By default 4% of a bird's size."
        ),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS", help="A class of huddles. By default those named few, many, huddle or so."
        ),
    ] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="A class that is no bird.")] = None,
    mates_limit: Annotated[
        float, typer.Option(metavar="°C", help="The least difference from cage mates that raises an alert.")
    ] = 0.9,
    cage_limit: Annotated[
        float, typer.Option(metavar="°C", help="The same for a whole cage against its normal curve.")
    ] = 1.0,
    hold: Annotated[
        float, typer.Option(metavar="MINUTES", help="How long a bird must stay out; twice that for a cage.")
    ] = 5,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="DAYS|FIRST,LAST",
            help="The days that the normal curve is learnt from. By default the first half, from 1 to 3.",
        ),
    ] = None,
    above: Annotated[
        float | None, typer.Option(metavar="°C", help="Alert on a head above this. Needs calibrated frames.")
    ] = None,
    below: Annotated[float | None, typer.Option(metavar="°C", help="Alert on a head below this.")] = None,
    counts: thermal.Counts = None,
    unit: thermal.Unit = None,
    emissivity: thermal.Emissivity = None,
    distance: thermal.Distance = None,
    air: thermal.Air = None,
    reflected: thermal.Reflected = None,
    humidity: thermal.Humidity = None,
    bar: thermal.Bar = None,
    range: thermal.Range = None,
    palette: thermal.Palette = None,
    reference: thermal.ReferencePatch = None,
    calibrate: thermal.Calibrate = None,
    exclude: thermal.Exclude = None,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest score that is a bird. By default the model's own.")
    ] = None,
    tile: Tile = False,
    scale: Scale = None,
    class_attribute: ClassAttributeOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the saved readings, also to try other alert rules.")
    ] = False,
    overwrite: Overwrite = False,
    device: Device = None,
    runtime: Runtime = None,
    scheduler: Scheduler = None,
) -> None:
    """Take each bird's surface temperature from thermal files, and raise alerts.

    \b
    Examples:
      mmhen temperature hens.onnx footage --recordings sheet.csv --sample-fps 0.1 --out temperatures
      mmhen temperature --labels flir_photos --emissivity 0.95 --out temperatures
    """
    from mmhen.errors import BadValueError
    from mmhen.recordings.clock import parse_clock
    from mmhen.temperature.episodes import AlertRules
    from mmhen.temperature.report.page import NO_DIAGNOSIS
    from mmhen.temperature.results import ALERTS, REPORT, TEMPERATURES
    from mmhen.workflows.temperature import temperature

    paths = paths or []
    if not labels and len(paths) < 2:
        raise InputError("Give a MODEL and then the thermal files, or --labels in place of the model.")
    try:
        clock = parse_clock(start) if start else None
    except BadValueError as error:
        raise InputError(f"--start: {error}") from None
    done = temperature(
        None if labels else paths[0],
        paths if labels else paths[1:],
        out,
        labels=labels or (),
        recordings=recordings,
        zones=zones,
        start=clock,
        interval_s=interval,
        sample_fps=sample_fps,
        margin=margin,
        groups=group or (),
        skip=skip or (),
        thermal=thermal.thermal_options(
            counts=counts,
            unit=unit,
            emissivity=emissivity,
            distance=distance,
            air=air,
            reflected=reflected,
            humidity=humidity,
            bar=bar,
            range=range,
            palette=palette,
            reference=reference,
            calibrate=calibrate,
            exclude=exclude,
        ),
        rules=AlertRules(mates_limit, cage_limit, 60 * hold, _baseline(baseline), above, below),
        threshold=threshold,
        tile=tile,
        scale=scale,
        class_attribute=class_attribute,
        resume=resume,
        overwrite=overwrite,
        device=device,
        runtime=runtime,
        scheduler=scheduler,
    )
    say(f"Frames measured: {done.frames:,}. Readings: {done.readings:,} ({done.groups:,} of huddles).")
    for note in done.notes:
        say(note)
    say(f"Alerts: {len(done.alerts)}.")
    for alert in done.alerts.head(_SHOWN).itertuples():
        say(f"  {alert.cage}, {alert.file_name} at {alert.start_s:.0f} s: {alert.reason}")
    say(NO_DIAGNOSIS + " Those marked estimated were worked back from colours." * done.estimated)
    say(f"Wrote {out / REPORT}, with {TEMPERATURES} and {ALERTS} beside it.")
    if done.problems:
        raise InputError(*done.problems)


def _baseline(text: str | None) -> float | tuple[date, date] | None:
    if text is None:
        return None
    try:
        if "-" not in text[1:]:
            return float(text)
        first, _, last = text.partition(",")
        return date.fromisoformat(first.strip()), date.fromisoformat((last or first).strip())
    except ValueError:
        raise InputError(
            f"--baseline {text}: expected a number of days, or two dates like 2025-03-14,2025-03-16."
        ) from None
