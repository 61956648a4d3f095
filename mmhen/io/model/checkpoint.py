"""A first look at a checkpoint, without torch, so that a command can refuse it at once.

Nothing in the file is run. Whatever is unusual is left to the engine's reader, which names the fault.
"""

import io
import pickle
import pickletools
import zipfile
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.io.model.card import read_card
from mmhen.structures import ModelCard

VERSION = 2
MAX_PICKLE_BYTES = 20_000_000
"""The pickle holds the card and the tensors' names, but not their numbers."""


class _Inert(dict[Any, Any]):
    """Stands for every class and function that a file names."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


class _PlainDataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        return _Inert

    def persistent_load(self, pid: object) -> None:
        return None


def damaged_checkpoint_error(path: Path) -> InputError:
    cause = "is not a checkpoint, or is damaged or incomplete. Copy or download it again."
    return InputError(cause, code="damaged", path=path)


def check_may_be_checkpoint(path: Path) -> None:
    """Raise unless the file is a whole archive, a pickle as older versions of torch wrote, or safetensors."""
    with path.open("rb") as file:
        is_pickle = file.read(1) == pickle.PROTO
        if not (is_pickle or path.suffix.lower() == ".safetensors" or zipfile.is_zipfile(file)):
            raise damaged_checkpoint_error(path)


def peek_card(path: Path) -> ModelCard | None:
    """The card of a checkpoint that mmhen wrote. For any other file it is None."""
    try:
        content = _PlainDataUnpickler(io.BytesIO(_read_pickle(path))).load()
        return read_card(content["mmhen"], VERSION, path)
    except Exception:  # A damaged file can raise nearly anything.
        return None


def _read_pickle(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        [entry] = [entry for entry in archive.infolist() if entry.filename.lower().endswith("/data.pkl")]
        if entry.file_size > min(MAX_PICKLE_BYTES, path.stat().st_size):
            raise ValueError("the pickle is too large")
        content = archive.read(entry)
    for opcode, argument, _ in pickletools.genops(content):
        # Python makes room for every number below this one.
        if opcode.name.endswith("PUT") and int(argument or 0) > len(content):
            raise ValueError("the pickle asks for too much memory")
    return content
