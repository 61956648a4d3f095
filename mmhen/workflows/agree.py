"""`mmhen agree`."""

from pathlib import Path

from mmhen.behaviour.saved import read_analysis
from mmhen.io.boris.project import read_boris
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import workflow
from mmhen.progress import collect_notices
from mmhen.validation.comparison import compare_with_person
from mmhen.validation.folder import AGREEMENT, DEFAULT_NAME, write_agreement
from mmhen.validation.options import AgreeOptions
from mmhen.validation.report import AgreementReport


@workflow(AgreeOptions)
def agree(options: AgreeOptions) -> AgreementReport:
    """Compare an analysis with a person's scoring in BORIS, on the time that both observed.

    It writes `report.html`, `agreement.csv`, `timeline.csv` and figures.

    Returns:
        The report, whose `rows` have kappa and the bias for each observation and behaviour.

    Example:
        >>> report = agree("pen1", "scoring.boris")
        >>> report.folder.as_posix()
        'pen1/agreement'
        >>> report.rows[0].agreement.bias_s.value
        0.0
    """
    analysis_folder = Path(options.analysis)
    boris_file = Path(options.boris_file)
    analysis = read_analysis(analysis_folder)
    out = options.out or analysis_folder / DEFAULT_NAME
    with (
        OutputFolder(
            out, AGREEMENT, overwrite=options.overwrite, inputs=[analysis_folder, boris_file]
        ) as folder,
        collect_notices() as notices,
    ):
        report = compare_with_person(analysis, read_boris(boris_file), options, folder.path)
        report.notes.extend(notices)
        write_agreement(folder.stage.path, report, analysis_folder, boris_file)
        folder.publish()
    return report
