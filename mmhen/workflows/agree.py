"""`mmhen agree`."""

from pathlib import Path

from mmhen.behaviour.saved import read_analysis
from mmhen.io.boris.project import read_boris
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import as_paths, workflow
from mmhen.progress import collect_notices
from mmhen.validation.comparison import compare_with_person
from mmhen.validation.folder import AGREEMENT, DEFAULT_NAME, write_agreement
from mmhen.validation.options import AgreeOptions
from mmhen.validation.people import compare_people
from mmhen.validation.report import AgreementReport
from mmhen.validation.scans.comparison import ScanReport, compare_scans, holds_scans


@workflow(AgreeOptions)
def agree(options: AgreeOptions) -> AgreementReport | ScanReport:
    """Compare an analysis with a person's scoring, or two people's scoring with each other.

    The scoring may consist of bouts from BORIS or of scan samples. The function writes `report.html`, CSV
    files and figures.

    Returns:
        The report. For bouts, its `rows` have kappa and the bias for each observation and behaviour. For
        scans, its `tables` have each CSV file as a DataFrame.

    Example:
        >>> report = agree("pen1", "scoring.boris")
        >>> report.folder.as_posix()
        'pen1/agreement'
        >>> report.rows[0].agreement.bias_s.value
        0.0
    """
    first = Path(options.analysis)
    scorings = [Path(options.boris_file)] if options.boris_file else as_paths(options.scans)
    analysis = None if first.is_file() else read_analysis(first)
    out = options.out or (first if analysis else first.parent) / DEFAULT_NAME
    report: AgreementReport | ScanReport
    with (
        OutputFolder(out, AGREEMENT, overwrite=options.overwrite, inputs=[first, *scorings]) as folder,
        collect_notices() as notices,
    ):
        if options.scans or holds_scans(scorings[0]):
            report = compare_scans(first, scorings, options, folder.path)
        elif analysis:
            report = compare_with_person(analysis, read_boris(scorings[0]), options, folder.path)
        else:
            report = compare_people(first, scorings[0], options, folder.path)
        report.notes.extend(notices)
        write_agreement(folder.stage.path, report, [first / "bouts.csv" if analysis else first, *scorings])
        folder.publish()
    return report
