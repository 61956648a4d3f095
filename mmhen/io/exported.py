"""An exported model: one ONNX file, with its card among the metadata."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.files import atomic_file
from mmhen.structures import ModelCard

VERSION = 1
_KEY = "mmhen"


@dataclass(frozen=True)
class Exported:
    card: ModelCard
    graph: bytes


def is_exported(path: Path) -> bool:
    """It may have any name. ONNX begins with its version field, and a checkpoint never does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1) == b"\x08"


def write_exported(path: Path, exported: Exported) -> None:
    import onnx

    model = onnx.load_from_string(exported.graph)
    onnx.helper.set_model_props(model, {_KEY: json.dumps({"version": VERSION, **asdict(exported.card)})})
    with atomic_file(path) as temporary:
        temporary.write_bytes(model.SerializeToString())


def read_exported(path: Path) -> Exported:
    import onnx
    from google.protobuf.message import DecodeError

    graph = path.read_bytes()
    try:
        model = onnx.load_from_string(graph)
        fields = json.loads({entry.key: entry.value for entry in model.metadata_props}[_KEY])
        if fields.pop("version") != VERSION:
            raise InputError(f"{path}: was written by a newer mmhen. Upgrade mmhen.")
        card = ModelCard(**fields)
    except (DecodeError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: is damaged, or not from mmhen export. Export the run again.") from error
    return Exported(card, graph)
