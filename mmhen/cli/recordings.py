from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.cli.flags import Flag
from mmhen.errors import InputError
from mmhen.progress import format_duration
from mmhen.recordings.options import RecordingsOptions

_MAX_ROWS = 100
_FLAGS = {
    "out": Flag(metavar="SHEET.csv"),
    "recordings": Flag(metavar="SHEET"),
    "start": Flag(metavar="TIME"),
    "timezone": Flag(metavar="ZONE"),
}


@command_for(RecordingsOptions, {"inputs": "INPUT..."}, _FLAGS)
def command(options: RecordingsOptions) -> None:
    """Show which camera each file belongs to, and when it starts.

    \b
    Examples:
      mmhen recordings footage
      mmhen recordings footage --timezone Europe/Berlin --out sheet.csv
    """
    from mmhen.workflows.recordings import recordings

    found = recordings.run(options)
    rows = [
        (
            row.recording,
            row.files,
            f"{row.start:%Y-%m-%d %H:%M:%S}" if row.start_from else "not known",
            row.start_from,
            format_duration(row.footage_s) if row.footage_s else "",
            format_duration(row.gaps_s) if row.gaps_s >= 1 else "",
        )
        for row in found.recordings.head(_MAX_ROWS).itertuples()
    ]
    print_table(("Recording", "Files", "Start", "Start taken from", "Footage", "Gaps"), rows)
    if len(found.recordings) > _MAX_ROWS:
        say(f"There are {len(found.recordings) - _MAX_ROWS} more recordings.")
    if found.sheet:
        say(
            f"Wrote {found.sheet}. Correct it, add each file's pen, birds and treatment, and pass it to "
            "analyze or temperature as --recordings."
        )
    else:
        say("For a sheet with a line for each file, add --out sheet.csv.")
    if found.problems:
        raise InputError(*found.problems)
