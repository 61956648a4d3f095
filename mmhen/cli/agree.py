from collections.abc import Sequence

from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.cli.flags import Flag
from mmhen.errors import BadValueError
from mmhen.validation.options import AgreeOptions


def _parse_behaviours(texts: Sequence[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise BadValueError("expected your code and the model's, like groom=preening.")
    return {code: name for code, _, name in (text.rpartition("=") for text in texts)}


def _parse_observations(texts: Sequence[str]) -> dict[str, str | None]:
    return {name: recording or None for name, _, recording in (text.partition("=") for text in texts)}


def _parse_tracks(texts: Sequence[str]) -> list[str]:
    return [track for text in texts for track in text.replace(",", " ").split()]


def _parse_time(text: str) -> float:
    from mmhen.recordings.time_range import parse_elapsed_s

    if (seconds := parse_elapsed_s(text)) is None:
        raise BadValueError("expected a time in the video, like 90, 10min or 0:01:30.")
    return seconds


_FLAGS = {
    "behaviours": Flag("--behaviour", "YOURS=MODELS", parse_all=_parse_behaviours, aliases=("--behavior",)),
    "observations": Flag(
        "--observation",
        "NAME[=RECORDING]",
        parse_all=_parse_observations,
        help="An observation to compare. By default all are compared whose videos were analysed.",
    ),
    "tracks": Flag("--track", "ID,ID...", parse_all=_parse_tracks),
    "since_s": Flag(
        "--from", "TIME", _parse_time, help="Where your scoring starts in the video: 90, 10min or 0:01:30."
    ),
    "until_s": Flag("--to", "TIME", _parse_time, help="Where your scoring ends in the video."),
    "unseen": Flag(metavar="CODE"),
}


@command_for(AgreeOptions, {"analysis": "ANALYSIS", "boris_file": "BORIS_FILE"}, _FLAGS)
def command(options: AgreeOptions) -> None:
    """Compare an analysis with your own scoring in BORIS: kappa, the bias in total time, and a timeline.

    \b
    Example:
      mmhen agree analysis scoring.boris --behaviour groom=preening
    """
    from mmhen.workflows.agree import agree

    report = agree.run(options)
    table = report.table()
    # All columns would not fit a terminal. The page has the others.
    header, *rows = ([*row[:5], *row[6:8]] for row in (table.header, *table.rows))
    print_table(header, rows)
    for line in (*table.notes, *report.compared()):
        say(line)
    say(f"\nWrote {report.folder / 'report.html'}, with agreement.csv, timeline.csv and figures/ beside it.")
