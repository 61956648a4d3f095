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

from mmhen.errors import InputError
from mmhen.io.files import MAX_NESTING
from mmhen.io.model.checkpoint import damaged_checkpoint_error
from mmhen.models.weights.legacy import read_legacy

MAX_VALUES = 2_000_000
"""Tensors, numbers and pieces of text. The caged-chicken model with its optimiser has 6,000."""

# Fewer than torch allows: with bytearray, for one, thirty bytes can ask for all of the memory.
_ALLOWED_GLOBALS = re.compile(
    r"collections\.(OrderedDict|Counter)|builtins\.set|_codecs\.encode"
    r"|torch\.(Tensor|Size|device|b?float\d+|\w+Storage|_tensor\._rebuild_from_type_v2)"
    r"|torch\._utils\._rebuild_(tensor|tensor_v2|parameter|parameter_with_state)"
)


class _Placeholder:
    """Takes the place of an object that we have no use for, so that its own code is not called."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


# The checkpoints of MMDetection and timm keep their settings and training log in these.
_REPLACED_GLOBALS: dict[str, type] = {
    "argparse.Namespace": _Placeholder,
    "builtins.getattr": _Placeholder,
    "mmcv.utils.config.ConfigDict": OrderedDict,
    "mmengine.config.config.ConfigDict": OrderedDict,
    "mmengine.logging.history_buffer.HistoryBuffer": _Placeholder,
    "numpy._core.multiarray._reconstruct": _Placeholder,
    "numpy._core.multiarray.scalar": _Placeholder,
    "numpy.core.multiarray._reconstruct": _Placeholder,
    "numpy.core.multiarray.scalar": _Placeholder,
    "numpy.dtype": _Placeholder,
    "numpy.ndarray": _Placeholder,
    "torch.torch_version.TorchVersion": _Placeholder,
}


def read_tensors(path: Path) -> dict[str, Any]:
    """The content of a .pth or .safetensors file, on the CPU: tensors and plain data."""
    if not path.is_file():
        raise InputError("no such file. Check the path.", code="not_found", path=path)
    try:
        content = load_file(path) if path.suffix.lower() == ".safetensors" else _unpickle(path)
    except InputError:
        raise
    except PermissionError as error:
        cause = f"cannot be read ({error.strerror}). Check its permissions."
        raise InputError(cause, code="unreadable", path=path) from error
    except Exception as error:  # A damaged file can raise nearly anything.
        if isinstance(error, MemoryError) or "allocate" in str(error):
            cause = "needs more memory than is free. Close other programs, or try another copy of the file."
            raise InputError(cause, code="too_large", path=path) from error
        raise damaged_checkpoint_error(path) from error
    if not isinstance(content, dict):
        raise _no_tensors_error(path)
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
        raise _no_tensors_error(path)
    return tensors


def _unpickle(path: Path) -> Any:
    max_bytes = 2 * path.stat().st_size
    with path.open("rb") as file:
        zipped = file.read(4) == b"PK\3\4"
        file.seek(0)
        # The older format is three pickles of header, the content, and the list of storages.
        for stream in _zipped_pickles(path, max_bytes) if zipped else [file] * 5:
            _check_no_code(stream, path)
    replacements: list[Any] = [(kind, name) for name, kind in _REPLACED_GLOBALS.items()]
    with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(replacements):
        content = torch.load(path, map_location="cpu", weights_only=True) if zipped else read_legacy(path)
    _check_size(content, path, max_bytes)
    return content


def _zipped_pickles(path: Path, max_bytes: int) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
            raise _too_large_error(path, "unpacks to more than twice its size")
        # torch skips the checksums, and would load a changed byte as a weight.
        if archive.testzip() is not None:
            raise zipfile.BadZipFile
        for entry in archive.infolist():
            if entry.filename.lower().endswith("/data.pkl"):
                yield archive.open(entry)


def _check_no_code(stream: IO[bytes], path: Path) -> None:
    for opcode, argument, _ in pickletools.genops(stream):
        # Python makes room for every number below this one.
        if opcode.name.endswith("PUT") and int(argument or 0) > 10 * MAX_VALUES:
            raise _too_large_error(
                path, f"contains more than {MAX_VALUES:,} values apart from the numbers in its tensors"
            )
        if opcode.name == "GLOBAL":
            name = str(argument).replace("__builtin__", "builtins").replace(" ", ".")
            if name not in _REPLACED_GLOBALS and not _ALLOWED_GLOBALS.fullmatch(name):
                raise InputError(
                    f"is not opened, because it would run code ({name[:80]!r}). Ask its author for the "
                    "weights alone, as a state_dict or a .safetensors file.",
                    code="unsupported",
                    path=path,
                )


def _check_size(content: Any, path: Path, max_bytes: int) -> None:
    """A pickle can name one list, and a tensor one number, any number of times at no cost."""
    level = [content]
    values = 0
    for _ in range(MAX_NESTING):
        below: list[Any] = []
        for value in level:
            if isinstance(value, torch.Tensor) and value.nbytes > max_bytes:
                raise _too_large_error(path, "contains a tensor of more than twice its own size")
            if isinstance(value, dict):
                below += [*value, *value.values()]
            elif isinstance(value, list | tuple | set):
                below += value
            elif isinstance(value, str | bytes):
                values += len(value) // 100
            if values + len(below) > MAX_VALUES:
                raise _too_large_error(
                    path, f"contains more than {MAX_VALUES:,} values apart from the numbers in its tensors"
                )
        level = below
        values = values + len(below)
    if level:
        raise _too_large_error(path, f"is nested more than {MAX_NESTING} deep")


def _too_large_error(path: Path, fault: str) -> InputError:
    cause = f"{fault}, which exceeds mmhen's limit. Ask its author for a .safetensors file."
    return InputError(cause, code="too_large", path=path)


def _no_tensors_error(path: Path) -> InputError:
    cause = "contains no named tensors. Pass a checkpoint or a saved state_dict."
    return InputError(cause, code="unsupported", path=path)
