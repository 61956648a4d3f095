from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.cli.options import Overwrite
from mmhen.errors import InputError


def command(
    analysis: Annotated[Path, typer.Argument(help="The folder that mmhen analyze wrote.")],
    boris_file: Annotated[
        Path, typer.Argument(help="A .boris project, or its aggregated or tabular events as CSV or TSV.")
    ],
    out: Annotated[Path | None, typer.Option(help="By default the folder agreement in ANALYSIS.")] = None,
    behaviour: Annotated[
        list[str] | None,
        typer.Option(
            "--behaviour",
            "--behavior",
            metavar="YOURS=MODELS",
            help="Pair names that differ. Repeat it for more.",
        ),
    ] = None,
    observation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=RECORDING]",
            help="An observation to compare. Repeat it for more. By default all whose videos were analysed.",
        ),
    ] = None,
    scored: Annotated[
        str | None,
        typer.Option(
            metavar="every|any|focal",
            help="What you scored: each bout of every bird, whether any bird did it, or some birds alone.",
        ),
    ] = None,
    track: Annotated[
        list[str] | None, typer.Option(metavar="ID,ID...", help="The tracks of your focal birds.")
    ] = None,
    span: Annotated[
        str | None,
        typer.Option(metavar="video|events", help="You scored the whole video, or from first to last event."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="TIME", help="Where your scoring starts in the video: 90, 10min, 0:01:30."
        ),
    ] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Where it ends.")] = None,
    offset: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Added to your times, as when you scored a clip cut from the video."
        ),
    ] = None,
    unseen: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Your code for out of sight, whose time is left out."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare an analysis with your own scoring in BORIS: kappa, the bias in total time, and a timeline.

    \b
    Example:
      mmhen agree analysis scoring.boris --behaviour groom=preening
    """
    from mmhen.workflows.agree import agree

    if lacking := [text for text in behaviour or [] if "=" not in text]:
        raise InputError(
            f"--behaviour {lacking[0]}: expected your code and the model's, like groom=preening."
        )
    report = agree(
        analysis,
        boris_file,
        out,
        behaviours=dict(text.rsplit("=", 1) for text in behaviour or []),
        observations={
            name: to or None for name, _, to in (text.partition("=") for text in observation or [])
        },
        scored=scored,  # type: ignore[arg-type]
        tracks=[number for text in track or [] for number in text.replace(",", " ").split()],
        span=span,  # type: ignore[arg-type]
        since_s=_seconds("--from", since),
        until_s=_seconds("--to", until),
        offset_s=offset,
        unseen=unseen or [],
        overwrite=overwrite,
    )
    table = report.table()
    # The rest is on the page: all columns would not fit a terminal.
    header, *rows = ([*row[:5], *row[6:8]] for row in (table.header, *table.rows))
    print_table(header, rows)
    for line in (*table.notes, *report.compared()):
        say(line)
    say(f"\nWrote {report.folder / 'report.html'}, with agreement.csv, timeline.csv and figures/ beside it.")


def _seconds(option: str, text: str | None) -> float | None:
    from mmhen.recordings.time_range import parse_elapsed_s

    seconds = None if text is None else parse_elapsed_s(text)
    if text is not None and seconds is None:
        raise InputError(f"{option} {text}: expected a time in the video, like 90, 10min or 0:01:30.")
    return seconds
