"""The folder that `mmhen audit` writes: a sheet of the leaks, and a page that shows them."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from mmhen.io.image import write_image
from mmhen.io.tables import write_rows
from mmhen.jobs.manifest import HIDDEN, FolderKind, released_folder
from mmhen.jobs.output_folder import Stage
from mmhen.prepare.audit.result import Audit
from mmhen.prepare.contact_sheets import draw_grid, evenly_spaced
from mmhen.report.html import write_report
from mmhen.report.tables import Picture, Section

PAGE = "leaks.html"
SHEET = "leaks.csv"
AUDIT = FolderKind("audit", PAGE, released_folder(PAGE, SHEET))
_PAIRS_SHOWN = 60


def default_folder(dataset: Path) -> Path:
    """The first of the data set's folders in work_dirs/audit that is new, or holds only saved work."""
    name = (dataset if dataset.is_dir() else dataset.parent).resolve().name
    folders = (Path("work_dirs", "audit", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists() or _holds_only_work(folder))


def _holds_only_work(folder: Path) -> bool:
    return folder.is_dir() and all(path.name == HIDDEN for path in folder.iterdir())


def write_leaks(audit: Audit, classes: Sequence[str], stage: Stage) -> None:
    """Write the sheet with every pair, and the page with some of them side by side."""
    leaks = audit.leaks
    rows = [(one.name, str(one.split), other.name, str(other.split), why) for one, other, why in leaks]
    write_rows(stage.path / SHEET, ("file_name", "split", "other_file_name", "other_split", "reason"), rows)
    pictures = []
    for number in evenly_spaced(len(leaks), _PAIRS_SHOWN):
        one, other, why = leaks[number]
        path = stage.scratch / f"{number}.jpg"
        write_image(path, draw_grid([[one, other]], classes))
        pictures.append(Picture(path, f"{one.name} ({one.split}) and {other.name} ({other.split}): {why}."))
    heading = "The pairs" if len(pictures) == len(leaks) else f"{len(pictures)} of the pairs in {SHEET}"
    sections = [Section(heading, pictures=pictures)] if leaks else []
    write_report(stage.path / PAGE, "Leaks between splits", sections, audit.verdict)
