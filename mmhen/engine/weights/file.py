"""The one place where a file of tensors is opened. Nothing in such a file is ever run."""

import pickletools
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import torch
from safetensors.torch import load_file

from mmhen.engine.weights.legacy import read_legacy
from mmhen.errors import InputError
from mmhen.io.files import MAX_NESTING

MAX_VALUES = 2_000_000
"""Tensors, numbers and pieces of text. The caged-chicken model with its optimiser has 6,000."""

# Fewer than torch allows: with bytearray, for one, thirty bytes can ask for all of the memory.
_PLAIN = re.compile(
    r"collections\.(OrderedDict|Counter)|builtins\.set|_codecs\.encode"
    r"|torch\.(Tensor|Size|device|b?float\d+|\w+Storage|_tensor\._rebuild_from_type_v2)"
    r"|torch\._utils\._rebuild_(tensor|tensor_v2|parameter|parameter_with_state)"
)


class _Blank:
    """Takes the place of an object that we have no use for, so that its own code is not called."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


# The checkpoints of MMDetection and timm keep their settings and training log in these.
_STAND_INS: dict[str, type] = {
    "argparse.Namespace": _Blank,
    "builtins.getattr": _Blank,
    "mmcv.utils.config.ConfigDict": OrderedDict,
    "mmengine.config.config.ConfigDict": OrderedDict,
    "mmengine.logging.history_buffer.HistoryBuffer": _Blank,
    "numpy._core.multiarray._reconstruct": _Blank,
    "numpy._core.multiarray.scalar": _Blank,
    "numpy.core.multiarray._reconstruct": _Blank,
    "numpy.core.multiarray.scalar": _Blank,
    "numpy.dtype": _Blank,
    "numpy.ndarray": _Blank,
    "torch.torch_version.TorchVersion": _Blank,
}


def read_tensors(path: Path) -> dict[str, Any]:
    """The content of a .pth or .safetensors file, on the CPU: tensors and plain data."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        content = load_file(path) if path.suffix.lower() == ".safetensors" else _unpickle(path)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    except Exception as error:  # A damaged file can raise nearly anything.
        if isinstance(error, MemoryError) or "allocate" in str(error):
            raise InputError(
                f"{path}: asks for more memory than is free. Close other programs, or try another copy."
            ) from error
        raise InputError(
            f"{path}: is not a checkpoint, or is damaged or cut short. Copy or download it again."
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: holds no named tensors. Pass a checkpoint or a saved state_dict.")
    return content


def read_state(path: Path) -> dict[str, torch.Tensor]:
    """A model's tensors by name, whether the file holds them bare or inside a checkpoint."""
    content = read_tensors(path)
    state = next(
        (content[key] for key in ("state_dict", "model") if isinstance(content.get(key), dict)), content
    )
    tensors = {
        str(name).removeprefix("module."): value for name, value in state.items() if torch.is_tensor(value)
    }
    if not tensors:
        raise InputError(f"{path}: holds no named tensors. Pass a checkpoint or a saved state_dict.")
    return tensors


def _unpickle(path: Path) -> Any:
    most_bytes = 2 * path.stat().st_size
    with path.open("rb") as file:
        zipped = file.read(4) == b"PK\3\4"
        file.seek(0)
        # The older format is three pickles of header, the content, and the list of storages.
        for stream in _zipped_pickles(path, most_bytes) if zipped else [file] * 5:
            _refuse_code(stream, path)
    stand_ins: list[Any] = [(kind, name) for name, kind in _STAND_INS.items()]
    with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(stand_ins):
        content = torch.load(path, map_location="cpu", weights_only=True) if zipped else read_legacy(path)
    _refuse_oversized(content, path, most_bytes)
    return content


def _zipped_pickles(path: Path, most_bytes: int) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > most_bytes:
            raise _too_much(path, "unpacks to more than twice its size")
        # torch skips the checksums, and would load a changed byte as a weight.
        if archive.testzip() is not None:
            raise zipfile.BadZipFile
        for entry in archive.infolist():
            if entry.filename.lower().endswith("/data.pkl"):
                yield archive.open(entry)


def _refuse_code(stream: IO[bytes], path: Path) -> None:
    for opcode, argument, _ in pickletools.genops(stream):
        # Python makes room for every number below this one.
        if opcode.name.endswith("PUT") and int(argument or 0) > 10 * MAX_VALUES:
            raise _too_much(path, f"holds more than {MAX_VALUES:,} values beside its tensors' numbers")
        if opcode.name == "GLOBAL":
            name = str(argument).replace("__builtin__", "builtins").replace(" ", ".")
            if name not in _STAND_INS and not _PLAIN.fullmatch(name):
                raise InputError(
                    f"{path}: is not opened, because it would run code ({name[:80]!r}). "
                    "Ask its maker for the weights alone, as a state_dict or a .safetensors file."
                )


def _refuse_oversized(content: Any, path: Path, most_bytes: int) -> None:
    """A pickle can name one list, and a tensor one number, any number of times at no cost."""
    level = [content]
    values = 0
    for _ in range(MAX_NESTING):
        below: list[Any] = []
        for value in level:
            if isinstance(value, torch.Tensor) and value.nbytes > most_bytes:
                raise _too_much(path, "holds a tensor of more than twice its own size")
            if isinstance(value, dict):
                below += [*value, *value.values()]
            elif isinstance(value, list | tuple | set):
                below += value
            elif isinstance(value, str | bytes):
                values += len(value) // 100
            if values + len(below) > MAX_VALUES:
                raise _too_much(path, f"holds more than {MAX_VALUES:,} values beside its tensors' numbers")
        level = below
        values = values + len(below)
    if level:
        raise _too_much(path, f"is nested more than {MAX_NESTING} deep")


def _too_much(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}, which is past mmhen's limit. Ask its maker for a .safetensors file.")
