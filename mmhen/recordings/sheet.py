"""The sheet of recordings: a row a file, with its pen or cage, start time, flock size and other columns."""

import csv
import io
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath

from mmhen.errors import BadValueError, InputError
from mmhen.io.labels.reading import ParseContext
from mmhen.io.names import fold_case
from mmhen.io.text import clean_text, read_text
from mmhen.recordings.clock import parse_clock, states_day_first

MAX_SHEET_BYTES = 50_000_000
MOST_LINES, MOST_COLUMNS, MOST_CELLS = 500_000, 1000, 5_000_000
_HEADINGS = {
    "file": ("file", "filename", "filepath", "path", "video", "videofile", "image", "recording", "files"),
    "pen": ("pen", "penid", "penno", "pennumber", "cage", "cageid", "cageno", "cagenumber"),
    "start": ("start", "starttime", "datetime", "startdatetime", "timestamp", "time"),
    "date": ("date", "startdate"),
    "birds": ("birds", "hens", "flocksize", "nbirds", "nhens", "numberofbirds", "numberofhens", "birdcount"),
    "zones": ("zones", "zonesfile"),
}
_TOO_LARGE = (
    f"is over {MAX_SHEET_BYTES // 10**6} MB, {MOST_LINES:,} lines, {MOST_COLUMNS:,} columns or "
    f"{MOST_CELLS:,} cells. Split it into several sheets."
)
_DELIMITERS = ",;\t|"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
_TIME_ALONE = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?", re.IGNORECASE)


@dataclass(frozen=True)
class SheetRow:
    file: str
    """As typed, with forward slashes. It may name a folder, and then stands for all that is in it."""
    path: Path
    """Where that leads from the sheet's own folder. It need not exist."""
    place: str
    """The sheet and the line, for messages."""
    pen: str | None = None
    """The pen or cage."""
    start: datetime | None = None
    birds: int | None = None
    zones: Path | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """The other columns, such as treatment and age, under their own headings."""


def read_sheet(path: Path) -> list[SheetRow]:
    """Raises InputError with every bad line."""
    reading, rows = ParseContext(), []
    with reading.checking(path):
        header, lines = _table(path)
        roles = _roles(header)
        cells = {number: dict(zip(header, line, strict=False)) for number, line in lines.items()}
        starts = {number: _start_text(row, roles) for number, row in cells.items()}
        orders = set(map(states_day_first, starts.values())) - {None}
        day_first = orders.pop() if len(orders) == 1 else None
        # A date beside a full start time is one more column of the user's.
        dated = any(starts[number] != row.get(roles.get("start", ""), "") for number, row in cells.items())
        taken = {name for role, name in roles.items() if role != "date" or dated}
        others = [name for name in header if name and name not in taken]
        spellings: dict[tuple[str, str], str] = {}
        for number, row in cells.items():
            with reading.checking(place := f"{path}, line {number}"):
                if any(lines[number][len(header) :]):
                    raise BadValueError(
                        "has more cells than there are headings. Quote cells that hold a comma."
                    )
                stated = {role: row.get(name, "") for role, name in roles.items()}
                stated = {role: cell for role, cell in stated.items() if cell.lower() not in _MISSING}
                if lacking := [
                    roles[role] for role in ("file", "pen") if role in roles and role not in stated
                ]:
                    raise BadValueError(f'has nothing under "{lacking[0]}". Fill it in on every line.')
                # "Control" and "control" are one treatment, and "1" and "1.0" one pen.
                same = {
                    name: spellings.setdefault((name, _meaning(cell)), cell) for name, cell in row.items()
                }
                file = stated["file"].replace("\\", "/")
                rows.append(
                    SheetRow(
                        file,
                        path.parent / file,
                        place,
                        same[roles["pen"]] if "pen" in roles else None,
                        parse_clock(starts[number], day_first) if "start" in stated else None,
                        _flock_size(stated["birds"]) if "birds" in stated else None,
                        path.parent / stated["zones"].replace("\\", "/") if "zones" in stated else None,
                        {name: same.get(name, "") for name in others},
                    )
                )
    reading.stop_on_problems()
    return rows


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold_case(heading))


def _tidied(cell: str) -> str:
    return " ".join(clean_text(cell).split())


def _meaning(cell: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", cell).casefold()).rstrip(".")


def _table(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """The headings, and the lines below them that hold something, by their number."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise BadValueError("is a workbook. Save the sheet as CSV UTF-8.")
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise BadValueError(_TOO_LARGE)
    content = read_text(path)
    if max(map(content.count, "\r\n")) > MOST_LINES or max(map(content.count, _DELIMITERS)) > MOST_CELLS:
        raise BadValueError(_TOO_LARGE)
    # A spreadsheet saves with the separator of its locale, and people put a title above the headings.
    tables = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(content, newline=None), delimiter=delimiter, skipinitialspace=True)
        lines = (list(map(_tidied, line)) for line in reader)
        header = next((line for line in lines if set(map(_key, line)) & set(_HEADINGS["file"])), None)
        if header:
            below = [(reader.line_num, line) for line in lines if any(line) and line != header]
            tables.append((header, {n: line for n, line in below if not line[0].startswith("# ")}))
    if not tables:
        raise BadValueError(
            'has no column "file". Its headings should be like: file,pen,start,birds,treatment'
        )
    header, filled = max(tables, key=lambda table: len(table[0]))
    if not filled:
        raise BadValueError("has no line below its headings. Add one for each file.")
    keys = [fold_case(name) for name in header if name]
    if len(keys) > MOST_COLUMNS or len(header) * len(filled) > MOST_CELLS:
        raise BadValueError(_TOO_LARGE)
    if twice := [name for name in header if name and keys.count(fold_case(name)) > 1]:
        raise BadValueError(f'has two columns "{twice[0]}". Rename one.')
    return header, filled


def _roles(header: Sequence[str]) -> dict[str, str]:
    by_key = {_key(name): name for name in header}
    found = {role: [by_key[key] for key in keys if key in by_key] for role, keys in _HEADINGS.items()}
    return {role: names[0] for role, names in found.items() if names}


def _start_text(row: dict[str, str], roles: dict[str, str]) -> str:
    start, date = (row.get(roles[role], "") if role in roles else "" for role in ("start", "date"))
    date = re.sub(r"[ T]0?0:00(:00)?$", "", date)
    return f"{date} {start}" if date and _TIME_ALONE.fullmatch(start) else start


def _flock_size(cell: str) -> int:
    if not (match := re.fullmatch(r"\+?0*([1-9]\d{0,6})([.,]00?)?", cell)):
        raise BadValueError(f'"{cell}" is not a number of birds. Write a whole number, like 30.')
    return int(match[1])


def match_rows(rows: Sequence[SheetRow], files: Iterable[Path]) -> dict[Path, SheetRow]:
    """Each file's row. A row may give just the end of the path, leave out the suffix, or name a folder.

    Raises InputError for each file that has no row, or several. Rows without a file are let be.
    """
    index = defaultdict(list)
    for row in rows:
        for key in {_parts(os.path.abspath(row.path)), _parts(row.file)}:  # noqa: PTH100  (links keep their names)
            index[key].append(row)
    by_name = defaultdict(list)
    for row in rows:
        by_name[_parts(row.file)[-1:]].append(row)
    matched, problems = {}, []
    namesakes: dict[tuple[str, str], Path] = {}
    for file in files:
        whole = Path(os.path.abspath(file))  # noqa: PTH100
        forms = [_parts(form) for form in (whole, whole.with_suffix(""), *whole.parents)]
        tails = (form[start:] for form in forms for start in range(len(form)))
        # A sheet from another computer has other folders.
        moved = [row for row in by_name.get(forms[0][-1:], []) if not row.path.exists()]
        moved = [row for row in moved if _parts(row.file)[-2:] == forms[0][-2:]] or moved
        fitting = next((index[tail] for tail in tails if tail in index), moved)
        if len(fitting) == 1:
            matched[file] = row = fitting[0]
            other = namesakes.setdefault((row.place, file.name), file)
            if other != file and _parts(row.file)[-1:] in (forms[0][-1:], forms[1][-1:]):
                problems.append(
                    f"{row.place}: fits both {other} and {file}. Give each a line, with its folder."
                )
        elif fitting:
            places = " and ".join(row.place for row in fitting[:2])
            problems.append(f"{file}: fits both {places}. Keep one line, or give each file's folder too.")
        else:
            problems.append(
                f"{file}: has no line in the sheet of recordings. Add one, or leave the file out."
            )
    if problems:
        raise InputError(*problems)
    return matched


def _parts(path: str | Path) -> tuple[str, ...]:
    return PurePosixPath(fold_case(str(path)).replace("\\", "/")).parts
