"""The folder that `agree` writes."""

from dataclasses import asdict
from pathlib import Path

from mmhen.io.digest import file_digest
from mmhen.io.files import write_json
from mmhen.jobs.manifest import FolderKind, released_folder
from mmhen.validation.report import AgreementReport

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


def write_agreement(folder: Path, report: AgreementReport, analysis: Path, boris_file: Path) -> None:
    """Write the report, and a summary of the settings and the inputs."""
    report.write(folder)
    inputs = {"bouts.csv": analysis / "bouts.csv", boris_file.name: boris_file}
    summary = {
        "version": VERSION,
        "sha256": {name: file_digest(path) for name, path in inputs.items()},
        "analysis_settings": report.settings,
        "behaviours": report.codes,
        "settings": asdict(report.scope),
        "notes": report.notes,
    }
    write_json(folder / SUMMARY, summary, indent=2)
