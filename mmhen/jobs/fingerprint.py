"""What decides a command's results, so that a run is only continued with the same."""

import json
from pathlib import Path
from typing import Any

import msgspec

from mmhen.errors import InputError, option_name
from mmhen.io.digest import digest_of
from mmhen.io.files import to_jsonable

_SHOWN = 3


def digest_of_json(content: Any, length: int = 16) -> str:
    """For naming saved work after the settings that it was made with."""
    return digest_of(json.dumps(content), length)


class Fingerprint(msgspec.Struct):
    settings: dict[str, Any]
    """By the names of the options. A setting that is missing counts as None."""
    inputs: dict[str, Any] = msgspec.field(default_factory=dict)
    """Digests, by the names of the files."""

    def __post_init__(self) -> None:
        self.settings = to_jsonable(self.settings)
        self.inputs = to_jsonable(self.inputs)

    def check_same_as(self, earlier: "Fingerprint", folder: Path) -> None:
        overwrite = option_name("overwrite", True)
        remedy = f"Use the same ones as before, or pass {overwrite} to start again."
        if options := _differences(earlier.settings, self.settings):
            listed = ", ".join(map(option_name, options[:_SHOWN]))
            cause = f"was started with other settings ({listed}). {remedy}"
            raise InputError(cause, code="other_settings", path=folder, option=options[0])
        if names := _differences(earlier.inputs, self.inputs):
            cause = f"was started with other inputs ({', '.join(names[:_SHOWN])}). {remedy}"
            raise InputError(cause, code="other_inputs", path=folder)


def _differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [name for name in other | one if one.get(name) != other.get(name)]
