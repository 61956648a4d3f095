from collections.abc import Sequence

from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.cli.flags import Flag, parse_behaviour_pairs
from mmhen.cli.scans import print_corrected
from mmhen.errors import BadValueError
from mmhen.validation.options import AgreeOptions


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
    "behaviours": Flag(
        "--behaviour", "YOURS=MODELS", parse_all=parse_behaviour_pairs, aliases=("--behavior",)
    ),
    "observations": Flag(
        "--observation",
        "NAME[=RECORDING]",
        parse_all=_parse_observations,
        help="An observation to compare. The default is every observation whose video was analysed.",
    ),
    "tracks": Flag("--track", "ID,ID...", parse_all=_parse_tracks),
    "since_s": Flag(
        "--from",
        "TIME",
        _parse_time,
        help="Where your scoring starts in the video, such as 90, 10min or 0:01:30.",
    ),
    "until_s": Flag("--to", "TIME", _parse_time, help="Where your scoring ends in the video."),
    "scans": Flag(metavar="FILE"),
    "unseen": Flag(metavar="CODE"),
}


@command_for(AgreeOptions, {"analysis": "ANALYSIS", "boris_file": "[SCORING]"}, _FLAGS)
def command(options: AgreeOptions) -> None:
    """Compare an analysis with your own scoring, or two people's scoring with each other.

    For bouts from BORIS, the report shows kappa, the bias in total time and a timeline. For scan samples, it
    shows the bias in each share, the concordance of the counts, and corrected shares.

    \b
    Examples:
      mmhen agree analysis scoring.boris --behaviour groom=preening
      mmhen agree analysis --scans scans.csv
      mmhen agree anna.boris ben.boris
    """
    from mmhen.validation.scans.comparison import ScanReport
    from mmhen.workflows.agree import agree

    report = agree.run(options)
    table = report.table()
    if isinstance(report, ScanReport):
        print_table(table.header, table.rows)
        if "corrected" in report.tables:
            print_corrected(report.tables["corrected"])
        names = [f"{name}.csv" for name in report.tables]
    else:
        # All columns would not fit a terminal. The page has the others.
        header, *rows = ([*row[:5], *row[6:8]] for row in (table.header, *table.rows))
        print_table(header, rows)
        names = ["agreement.csv", "timeline.csv"]
    for line in (*table.notes, *report.compared()):
        say(line)
    say(f"\nWrote {report.folder / 'report.html'}, with {', '.join(names)} and figures/ beside it.")
