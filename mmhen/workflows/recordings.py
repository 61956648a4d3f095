"""`mmhen recordings`."""

from pathlib import Path

from mmhen.behaviour.inputs import without_results
from mmhen.errors import InputError
from mmhen.io.footage import is_footage
from mmhen.io.video.rate import at_rate
from mmhen.io.video.reader import is_video
from mmhen.jobs.output_file import OutputFile
from mmhen.options import as_paths, workflow
from mmhen.progress import collect_notices
from mmhen.recordings.arrange import headers_of, join_clips
from mmhen.recordings.cameras import Timing, identify_files
from mmhen.recordings.draft import open_questions, write_draft
from mmhen.recordings.options import RecordingsOptions
from mmhen.recordings.origin import grouped, in_time_order
from mmhen.recordings.overview import RecordingsOverview, overview_tables, read_clips
from mmhen.recordings.sheet import match_rows, read_sheet
from mmhen.temperature.inputs import find_files


@workflow(RecordingsOptions)
def recordings(options: RecordingsOptions) -> RecordingsOverview:
    """Show which camera each file belongs to and when it starts, and write that as a sheet.

    `analyze` and `temperature` group the files in the same way. Correct the sheet, add pens, flock sizes and
    treatments, and give it to them as `recordings`. Still images are listed only if there is no video.

    Returns:
        A table of the recordings, a table of the files, and the questions that are still open.

    Example:
        >>> found = recordings("pen1.mp4", start="2025-03-14 06:00")
        >>> found.recordings[["recording", "files", "start_from"]].values.tolist()
        [['pen1', 1, 'option']]
    """
    out = Path(options.out) if options.out else None
    sheet = Path(options.recordings) if options.recordings else None
    if out:
        if out.suffix.lower() != ".csv":
            cause = "is written as CSV, which Excel opens. Give a name that ends in .csv."
            raise InputError(cause, code="invalid_value", option="out", value=out)
        OutputFile(out, options.overwrite, hand_edited=True).check()
    timing = Timing.of(options.start, options.timezone)
    with collect_notices() as cautions, at_rate(options.fps):
        files = without_results(find_files(as_paths(options.inputs), [sheet]))
        if not files:
            raise InputError("contains only the results of an analysis.", code="empty", option="inputs")
        files = {name: path for name, path in files.items() if is_footage(path)} or files
        rows = match_rows(read_sheet(sheet), files.values()) if sheet else {}
        clips, problems = read_clips(list(filter(is_video, files.values())))
        origins = identify_files(files, rows, headers_of(clips), timing)
    others = (origin for origin in origins if not is_video(origin.path))
    series = map(in_time_order, grouped(others, lambda origin: (origin.camera, origin.flock_key)))
    groups = [*join_clips(origins, clips), *series]
    if not groups:
        raise InputError(*problems)
    if out:
        with OutputFile(out, options.overwrite, hand_edited=True).writing() as temporary:
            write_draft(temporary, origins)
    problems += open_questions(origins, out)
    return RecordingsOverview(
        **overview_tables(groups), problems=problems, cautions=list(cautions), sheet=out
    )
