"""The flags and the summary that every command which reads labels shares."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.errors import BadValueError, InputError
from mmhen.structures import Remark

_SHOWN = 5


def parse_classes(values: Sequence[str]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


def parse_rename(values: Sequence[str]) -> dict[str, str]:
    rename: dict[str, str] = {}
    for value in values:
        several = value.count("=") > 1 and all("=" in part for part in value.split(","))
        for pair in value.split(",") if several else [value]:
            old, equals, new = (part.strip() for part in pair.rpartition("="))
            if not equals or not old:
                raise BadValueError("expected OLD=NEW, such as hen=chicken.")
            if rename.setdefault(old, new) != new:
                raise BadValueError(f'"{old}" is renamed twice. Give it one new name.')
    return rename


LABEL_FLAGS: dict[str, Flag | None] = {
    "classes": Flag(metavar="A,B,...", parse_all=parse_classes),
    "rename": Flag(metavar="OLD=NEW", parse_all=parse_rename),
    "class_attribute": Flag(metavar="NAME"),
}


def print_remarks(remarks: Iterable[Remark]) -> None:
    """Each kind with its count and its first few places."""
    places = defaultdict(list)
    for remark in remarks:
        places[remark.reason].append(remark.place)
    for reason, found in places.items():
        say(f"{reason[:1].upper()}{reason[1:]} ({len(found)})")
        for place in found[:_SHOWN]:
            say(f"  {place}")
        if len(found) > _SHOWN:
            say(f"  and {len(found) - _SHOWN} more")


def stop_on_unreadable(problems: Sequence[str]) -> None:
    """End with status 2. The files were named when they were met."""
    if problems:
        count = "1 file, named above," if len(problems) == 1 else f"{len(problems)} files, named above,"
        raise InputError(
            f"Left out {count} that could not be read. The other files are done. To include what was left "
            "out, correct it and run the command again with --overwrite.",
            code="unreadable",
        )
