"""The folder that `agree` writes."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.io.digest import file_digest
from mmhen.io.files import write_json
from mmhen.jobs.manifest import FolderKind, released_folder
from mmhen.validation.report import AgreementReport
from mmhen.validation.scans.comparison import ScanReport

VERSION = 1
SUMMARY = "agreement.json"
DEFAULT_NAME = "agreement"
"""Inside the analysis folder."""

_RELEASED_FILES = (
    "agreement.csv",
    "timeline.csv",
    "report.html",
    "figures/timeline_[1-4].png",
    "figures/timeline_[1-4].pdf",
)
AGREEMENT = FolderKind("agree", SUMMARY, released_folder(SUMMARY, *_RELEASED_FILES))


def write_agreement(folder: Path, report: AgreementReport | ScanReport, inputs: Sequence[Path]) -> None:
    """Write the report, and a summary of the settings and the inputs."""
    report.write(folder)
    names = [path.name for path in inputs]
    digests = {path.name if names.count(path.name) == 1 else str(path): file_digest(path) for path in inputs}
    summary = {"version": VERSION, "sha256": digests, **report.summary(), "notes": report.notes}
    write_json(folder / SUMMARY, summary, indent=2)
