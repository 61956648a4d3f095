"""An exported model: one ONNX file, with its card among the metadata and a checksum at its end."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.io.digest import digest_of
from mmhen.io.files import parse_json, read_bytes
from mmhen.io.model.card import read_card
from mmhen.structures import ModelCard

VERSION = 2
MAX_BYTES = 2_000_000_000
"""ONNX's own limit for one file."""
MAX_CANDIDATES = 1_000_000
_KEY = "mmhen"
_CHECKSUM_KEY = "mmhen_sha256"
_CHECKSUM_LENGTH = 64


_Limit = Annotated[int, Meta(gt=0, le=MAX_CANDIDATES)]


class _ProposalSettings(msgspec.Struct):
    nms_pre: _Limit
    max_per_img: _Limit
    top_k: int = 0


class _DetectionSettings(msgspec.Struct):
    max_per_img: _Limit
    mask_thr_binary: Annotated[float, Meta(ge=0, le=1)]
    certainty_power: Annotated[float, Meta(ge=0, le=100)] = 0
    nms_pre: int = 0
    top_k: int = 0


class _TestSettings(msgspec.Struct):
    rpn: _ProposalSettings
    rcnn: _DetectionSettings


class _RoIHeadSettings(msgspec.Struct):
    mask_margin: Annotated[float, Meta(ge=0)] = 0


class _ModelSettings(msgspec.Struct):
    """The part of a card's model config that is needed to run the graph."""

    test_cfg: _TestSettings
    roi_head: _RoIHeadSettings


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


def has_valid_checksum(path: Path) -> bool:
    """Whether the file is exactly as `write_exported` wrote it."""
    return path.stat().st_size <= MAX_BYTES and _ends_in_checksum(read_bytes(path, MAX_BYTES))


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
    damaged = "is damaged, or was changed after mmhen export wrote it. Export the run again."
    try:
        model = onnx.load_from_string(graph)
        fields = {entry.key: entry.value for entry in model.metadata_props}[_KEY]
        card = read_card(parse_json(fields, path), VERSION, path)
        msgspec.convert(card.model, _ModelSettings)
    except (DecodeError, msgspec.ValidationError, KeyError, TypeError, ValueError) as error:
        raise InputError(damaged, code="damaged", path=path) from error
    if not _ends_in_checksum(graph):
        raise InputError(damaged, code="damaged", path=path)
    _check_operators(model, path, "Export the run again.")
    return ExportedFile(card, graph)


def check_graph(graph: bytes, path: Path, remedy: str) -> None:
    """For a graph inside another file. Refuses one that could read other files, or never end."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        _check_operators(onnx.load_from_string(graph), path, remedy)
    except DecodeError as error:
        raise InputError(f"is damaged. {remedy}", code="damaged", path=path) from error


def _check_operators(model: Any, path: Path, remedy: str) -> None:
    import onnx

    for message in _walk_messages(model):
        if isinstance(message, onnx.TensorProto) and (message.data_location or message.external_data):
            raise InputError(f"takes its tensors from other files. {remedy}", code="unsupported", path=path)
        if isinstance(message, onnx.NodeProto) and (message.domain or message.op_type in ("Loop", "Scan")):
            cause = f"has a loop or an operator that is not standard ONNX. {remedy}"
            raise InputError(cause, code="unsupported", path=path)


def _checksum(content: bytes | memoryview) -> bytes:
    """A flipped bit among the weights would otherwise give wrong birds without a word."""
    return digest_of(content, _CHECKSUM_LENGTH).encode()


def _ends_in_checksum(content: bytes) -> bool:
    return _checksum(memoryview(content)[:-_CHECKSUM_LENGTH]) == content[-_CHECKSUM_LENGTH:]


def _walk_messages(message: Any) -> Iterator[Any]:
    """A protobuf message, and those within it at any depth."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            if hasattr(value, "DESCRIPTOR"):
                value = [value] if message.HasField(field.name) else []
            for part in value:
                yield from _walk_messages(part)
