"""An exported model: one ONNX file, with its card among the metadata and a checksum at its end."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.io.files import parse_json, read_bytes
from mmhen.io.model.card import read_card
from mmhen.structures import ModelCard

VERSION = 1
MAX_BYTES = 2_000_000_000
"""ONNX's own limit for one file."""
MAX_CANDIDATES = 1_000_000
_KEY = "mmhen"
_CHECKSUM_KEY = "mmhen_sha256"
_CHECKSUM_LENGTH = 64


@dataclass(frozen=True)
class ExportedFile:
    card: ModelCard
    graph: bytes


def is_exported(path: Path) -> bool:
    """It may have any name. ONNX begins with its version field, and a checkpoint never does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1) == b"\x08"


def write_exported(path: Path, exported: ExportedFile) -> None:
    import onnx

    model = onnx.load_from_string(exported.graph)
    checksum = onnx.ModelProto()
    onnx.helper.set_model_props(model, {_KEY: json.dumps({"version": VERSION, **asdict(exported.card)})})
    onnx.helper.set_model_props(checksum, {_CHECKSUM_KEY: "0" * _CHECKSUM_LENGTH})
    # Two messages in a row are read as one, so the checksum's value is the end of the file.
    content = model.SerializeToString() + checksum.SerializeToString()[:-_CHECKSUM_LENGTH]
    with atomic_file(path) as temporary:
        temporary.write_bytes(content + _checksum(content))


def read_exported(path: Path) -> ExportedFile:
    import onnx
    from google.protobuf.message import DecodeError

    graph = read_bytes(path, MAX_BYTES)
    damaged = f"{path}: is damaged, or not as mmhen export wrote it. Export the run again."
    try:
        model = onnx.load_from_string(graph)
        fields = {entry.key: entry.value for entry in model.metadata_props}[_KEY]
        card = read_card(parse_json(fields, path), VERSION, path)
        content = memoryview(graph)[:-_CHECKSUM_LENGTH]
        stated = graph[-_CHECKSUM_LENGTH:]
        sound = _checksum(content) == stated and _can_run(card)
    except (DecodeError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(damaged) from error
    if not sound:
        raise InputError(damaged)
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise InputError(f"{path}: takes its tensors from other files. Export the run again.")
        if isinstance(part, onnx.NodeProto) and (part.domain or part.op_type in ("Loop", "Scan")):
            raise InputError(f"{path}: has a loop or an operator outside ONNX's own. Export the run again.")
    return ExportedFile(card, graph)


def _checksum(content: bytes | memoryview) -> bytes:
    """A flipped bit among the weights would otherwise give wrong birds without a word."""
    return hashlib.sha256(content).hexdigest().encode()


def _can_run(card: ModelCard) -> bool:
    rpn, rcnn = (card.model["test_cfg"][stage] for stage in ("rpn", "rcnn"))
    limits = rpn["nms_pre"], rpn["max_per_img"], rcnn["max_per_img"]
    return (
        all(type(limit) is int and 0 < limit <= MAX_CANDIDATES for limit in limits)
        and all(isinstance(stage.get(key, 0), int) for stage in (rpn, rcnn) for key in ("top_k", "nms_pre"))
        and 0 <= rcnn["mask_thr_binary"] <= 1
        and 0 <= rcnn.get("certainty_power", 0) <= 100
        and card.model["roi_head"].get("mask_margin", 0) >= 0
    )


def _parts(message: Any) -> Iterator[Any]:
    """A protobuf message, and those within it at any depth."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            if hasattr(value, "DESCRIPTOR"):
                value = [value] if message.HasField(field.name) else []
            for part in value:
                yield from _parts(part)
