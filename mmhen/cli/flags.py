"""How an option is written on the command line."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmhen.errors import BadValueError

_RENAMED = {"since": "from", "until": "to", "behaviours": "behaviour", "scan_behaviours": "scan-behaviour"}
_UNITS = {"_s": "SECONDS", "_px": "PX", "_c": "°C"}


@dataclass(frozen=True)
class Flag:
    """What cannot be told from an option's name and type. A parser raises BadValueError for bad text."""

    name: str | None = None
    metavar: str | None = None
    parse: Callable[[str], Any] | None = None
    parse_each: Callable[[str], Any] | None = None
    """For a flag that may be repeated, where each text is one item."""
    parse_all: Callable[[Sequence[str]], Any] | None = None
    """For a flag that may be repeated, where the texts together make the value."""
    help: str | None = None
    """In place of the option's own description."""
    aliases: tuple[str, ...] = ()
    """Other spellings of the flag."""


def parse_behaviour_pairs(texts: Sequence[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise BadValueError("expected your code and the model's name for it, like groom=preening.")
    return {code: name for code, _, name in (text.rpartition("=") for text in texts)}


def flag_name(option: str) -> str:
    """`max_gap_s` becomes `--max-gap`."""
    option = _RENAMED.get(option, option)
    return "--" + re.sub(f"({'|'.join(_UNITS)})$", "", option).replace("_", "-")


def unit_metavar(option: str) -> str | None:
    return next((metavar for suffix, metavar in _UNITS.items() if option.endswith(suffix)), None)


@dataclass(frozen=True)
class FlagSpeller:
    """Names options in messages. `names` has the running command's flags and arguments, by option."""

    names: Mapping[str, str]

    def __call__(self, option: str, value: object, command: str | None) -> str:
        name = flag_name(option) if command else self.names.get(option, flag_name(option))
        if value is False:
            name = name.replace("--", "--no-", 1)
        elif value is not None and value is not True:
            name = f"{name} {_as_typed(value)}"
        return f"mmhen {command} {name}" if command else name


def _as_typed(value: object) -> str:
    if isinstance(value, Mapping):
        return " ".join(f'"{key}={item}"' for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(_as_typed, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)
