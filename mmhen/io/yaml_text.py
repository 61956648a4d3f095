"""YAML, read as plain text values."""

from pathlib import Path
from typing import Any

import yaml

from mmhen.errors import BadValueError
from mmhen.io.files import MAX_NESTING
from mmhen.io.text import read_text

MAX_YAML_BYTES = 200_000
NOTHING = (None, "", "~", "null", "Null", "NULL", "None")
"""The ways to write an empty value. Ultralytics also accepts Python's `None`."""


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def load_yaml(path: Path) -> dict[str, Any]:
    """Every value is text, so that a class called `no` or `1.10` keeps its name, and no tag is acted on."""
    source = read_text(path, MAX_YAML_BYTES)
    try:
        _check_yaml(source)
        content = yaml.load(source, Loader=yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise BadValueError(f"is not valid YAML ({' '.join(str(error).split())}). Correct it.") from error
    return content if isinstance(content, dict) else {}


def _check_yaml(source: str) -> None:
    """Refuse deep nesting, and aliases that would expand to more than a file may hold."""
    length = 0
    lengths = {}
    opened = []
    for event in yaml.parse(source, Loader=yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, length))
            length += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            lengths[anchor] = length - start
        elif isinstance(event, yaml.ScalarEvent):
            lengths[event.anchor] = len(event.value) + 1
            length += lengths[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            length += lengths.get(event.anchor, 0)
        if len(opened) > MAX_NESTING:
            raise BadValueError(
                f"is nested more than {MAX_NESTING} levels deep. Check that it is the right file.",
                "too_large",
            )
        if length > 2 * MAX_YAML_BYTES:
            raise BadValueError(
                "has YAML aliases that expand to far more than a data.yaml needs. Write the values without "
                "aliases.",
                "too_large",
            )
