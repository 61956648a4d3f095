from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.cli.options import Device, Runtime, Scale, Scheduler, Tile
from mmhen.errors import InputError

_MOMENT = "seconds from the start (90, 10min), a time of day (06:00), or a date and time"
_MOST_ROWS = 24


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    model: Annotated[
        Path | None,
        typer.Argument(
            help="A run folder, a checkpoint or an exported model; or an earlier analysis, to redo it."
        ),
    ] = None,
    videos: Annotated[list[Path] | None, typer.Argument(help="Video files, or folders of them.")] = None,
    birds: Annotated[int | None, typer.Option(metavar="N", help="The number of birds in view.")] = None,
    recordings: Annotated[
        Path | None,
        typer.Option(metavar="SHEET", help="A CSV file with the columns file, pen, start, birds and others."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help='When the first file starts: "2025-03-14 06:00". By default from its name.'
        ),
    ] = None,
    since: Annotated[str | None, typer.Option("--from", metavar="TIME", help=f"Begin at {_MOMENT}.")] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="TIME", help="End at such a time.")] = None,
    sample_fps: Annotated[
        float | None,
        typer.Option(metavar="N", help="Analyse so many frames a second; 5 will do. By default all."),
    ] = None,
    behaviour: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Measure this class. Repeat for more. By default all."),
    ] = None,
    max_gap: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The longest gap within a bout. By default 2.")
    ] = None,
    min_bout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The shortest bout. By default 1.")
    ] = None,
    zones: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Feeders and other zones, drawn on a frame in Labelme or VIA."),
    ] = None,
    near: Annotated[
        float | None,
        typer.Option(metavar="PX", help="How far from a zone is near it. By default a bird's length."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LEFT,TOP,WIDTH,HEIGHT", help="A rectangle in which no bird counts. Repeat for more."
        ),
    ] = None,
    sigma: Annotated[
        float | None,
        typer.Option(metavar="PX", help="The density map's kernel. By default half a bird's width."),
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Compare pens by this column of the sheet. By default treatment."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="The lowest score that counts. By default the model's own, or 0.25 in MOT text without ids."
        ),
    ] = None,
    tile: Tile = False,
    scale: Scale = None,
    detections: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Another tool's MOT text, in place of a model. Repeat for more."),
    ] = None,
    fps: Annotated[float | None, typer.Option(metavar="N", help="The MOT file's frame rate.")] = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="The MOT file's length. By default up to its last row."),
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Names for the MOT file's class numbers, from 0.")
    ] = None,
    retrack: Annotated[
        bool, typer.Option("--retrack", help="Track afresh, though the MOT file has ids.")
    ] = False,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Also write a video with the tracked birds.")
    ] = False,
    report: Annotated[bool, typer.Option(help="Write the report and its figures.")] = True,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted analysis.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results. Saved detections are used again.")
    ] = False,
    device: Device = None,
    runtime: Runtime = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure behaviour in video: bouts, time budgets, density maps and zones, with a report.

    \b
    Examples:
      mmhen analyze hens.onnx footage --birds 30 --sample-fps 5 --out pen1
      mmhen analyze pen1 --max-gap 5 --zones feeders.json --out pen1_zones
      mmhen analyze --detections yolo.txt --fps 25 --birds 30 --out pen2
    """
    from mmhen.behaviour.bird_names import names_birds
    from mmhen.imaging.zones import Zone
    from mmhen.workflows.analyze import REPORT, analyze

    done = analyze(
        model,
        videos or (),
        out,
        detections=detections or (),
        annotate=annotate,
        report=report,
        resume=resume,
        overwrite=overwrite,
        device=device,
        runtime=runtime,
        scheduler=scheduler,
        birds=birds,
        recordings=recordings,
        start=start,
        since=since,
        until=until,
        sample_fps=sample_fps,
        behaviours=behaviour or None,
        max_gap_s=max_gap,
        min_bout_s=min_bout,
        zones=zones,
        near_px=near,
        exclude=[Zone.parse(zone) for zone in exclude or ()] or None,
        sigma_px=sigma,
        compare=compare,
        threshold=threshold,
        tile=tile or None,
        scale=scale,
        fps=fps,
        duration_s=duration,
        classes=[name.strip() for name in classes.split(",")] if classes else None,
        retrack=retrack or None,
    )
    rows = [
        (
            row.recording,
            row.behaviour,
            f"{row.observed_s:.1f}",
            row.bouts,
            f"{row.minutes_per_hen:.2f}",
            f"{row.bouts_per_hen:.2f}",
            f"{row.share:.1%}",
        )
        for row in done.budget.head(_MOST_ROWS).itertuples()
    ]
    print_table(
        ("Recording", "Class", "Observed (s)", "Bouts", "Min per hen", "Bouts per hen", "Share of time"), rows
    )
    if len(done.budget) > _MOST_ROWS:
        say(f"budget.csv has {len(done.budget) - _MOST_ROWS} more rows.")
    if not behaviour and all(map(names_birds, done.budget["behaviour"])):
        say("These classes name birds, not behaviours: a bout is a stretch for which a bird was followed.")
    for caution in done.cautions:
        say(caution)
    opening = f"open {REPORT}. Beside it are" if report else "it holds"
    extra = ", the annotated video" if annotate else ""
    say(
        f"Wrote {out}: {opening} budget.csv, bouts.csv and the other tables{extra}, tracks and events for "
        "BORIS."
    )
    if done.unreadable:
        raise InputError(*done.unreadable)
