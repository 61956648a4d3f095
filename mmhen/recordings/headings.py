"""What the columns of the sheet of recordings hold, by their headings."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from difflib import get_close_matches

from mmhen.errors import BadValueError
from mmhen.io.names import fold_case
from mmhen.recordings.timezones import parse_timezone

_BIRDS = ("birds", "hens", "chickens", "chicks", "broilers", "pullets", "layers", "animals")
_KEYS = {
    "file": ("file", "filename", "filepath", "path", "video", "videofile", "image", "recording", "files"),
    "pen": ("pen", "penid", "penno", "pennumber", "cage", "cageid", "cageno", "cagenumber", "pens", "cages"),
    "camera": ("camera", "cameraid", "cam"),
    "start": (
        *("start", "starttime", "datetime", "startdatetime", "timestamp", "time", "recordingstart"),
        *("recordingstarttime", "startrecording", "videostart", "videostarttime", "dateandtime", "begin"),
    ),
    "date": ("date", "startdate", "recordingdate"),
    "timezone": ("timezone", "tz", "utcoffset"),
    "birds": (
        *(*_BIRDS, "flocksize", "groupsize", "birdcount", "hencount"),
        *(f"{prefix}{word}" for prefix in ("n", "numberof") for word in _BIRDS),
        *(f"{word}{suffix}" for suffix in ("count", "pen", "cage", "view") for word in _BIRDS),
    ),
    "zones": ("zones", "zonesfile"),
    "floor": ("floorfile", "floorpoints", "floor"),
}
"""For each role of a column, the headings that give it that role. The first that is present counts."""
_ROLES = {key: role for role, keys in _KEYS.items() for key in keys}
_FILLERS = {"no", "nr", "n", "num", "number", "of", "the", "id", "name", "total", "local", "per", "in"}
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_OTHER_MEASURES = re.compile(
    r"\b(age|dead|died|culled|removed|sick|weight|mass|kg|g|m2|m²|density|end|stop|finish|hatch\w*|lights?)\b"
)
_CELL_FORMS = {
    "birds": re.compile(r"\d{1,7}([.,]0+)?"),
    "start": re.compile(r".*\d[-/. ]\w+[-/. ]\d.*\d:\d\d.*"),
    "timezone": re.compile(r"\w+/\w+|(UTC|GMT)?[-+]\d.*"),
}
"""What a column of a role holds. It keeps `strain` from being taken for a misspelt `start`."""
_TELLING_WORDS = {"birds": set(_BIRDS), "start": {"start", "started", "time", "date", "recorded"}}


def heading_words(heading: str) -> list[str]:
    """Without what is in brackets, and without words such as those before `hens` in `No. of hens`."""
    words = re.findall(r"[^\W_]+", fold_case(_BRACKETS.sub(" ", heading)))
    return [word for word in words if word not in _FILLERS]


def _key(heading: str) -> str:
    whole = re.sub(r"[\W_]", "", fold_case(heading))
    if whole in _ROLES or _OTHER_MEASURES.search(fold_case(heading)):
        return whole
    return "".join(heading_words(heading)).removesuffix("utc")


def role_of(heading: str) -> str | None:
    return _ROLES.get(_key(heading)) if len(heading) < 100 else None


def headings_by_role(header: Sequence[str]) -> dict[str, str]:
    # Of `birds` and `birds (week 2)`, the shorter counts.
    by_key = {_key(heading): heading for heading in sorted(header, key=len, reverse=True)}
    found = {role: [by_key[key] for key in keys if key in by_key] for role, keys in _KEYS.items()}
    return {role: headings[0] for role, headings in found.items() if headings}


def zone_in_heading(heading: str) -> tzinfo | None:
    """As in `Start (UTC)` and `start_utc`."""
    for text in (*_BRACKETS.findall(heading), *re.findall("UTC$", heading.upper())):
        with suppress(BadValueError):
            return parse_timezone(text)
    return None


def check_unread_columns(
    by_role: Mapping[str, str], header: Sequence[str], lines: Sequence[Mapping[str, str]]
) -> None:
    """Refuse a column that seems to be meant for a role that no column has. It would be ignored."""
    unread = [heading for heading in header if heading and role_of(heading) in (None, "date")]
    for role, form in _CELL_FORMS.items():
        for heading in [] if role in by_role else unread:
            names = (role, "hens", "flocksize") if role == "birds" else (role,)
            is_near = get_close_matches(_key(heading), names, 1, 0.8)
            has_word = set(heading_words(heading)) & _TELLING_WORDS.get(role, set())
            if not (is_near or has_word) or _OTHER_MEASURES.search(fold_case(heading).replace("_", " ")):
                continue
            cells = [cell for line in lines if (cell := line.get(heading, ""))]
            if cells and all(form.fullmatch(cell) and not cell.endswith(" 00:00:00") for cell in cells):
                raise BadValueError(
                    f'has a column "{heading}" that mmhen does not recognise. Did you mean "{role}"? '
                    f'Rename it, or add a column "{role}".',
                    "unknown_name",
                )
