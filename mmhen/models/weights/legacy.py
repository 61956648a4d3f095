"""PyTorch's format from before 1.6, in which MMDetection publishes its weights.

torch 2.16 opens it only with the loader that runs code. Here every name in it stands for an inert record.
"""

import pickle
from collections import OrderedDict
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "Double": torch.float64,
    "Float": torch.float32,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
}


class _Call:
    """What the file would have called, and with which arguments."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, _: object) -> None:
        pass


class _Tensor(_Call):
    """Its arguments are a storage's key, an offset, a shape and strides."""


class _Parameter(_Call):
    """Its first argument is a tensor."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], dtypes: dict[str, torch.dtype]) -> None:
        super().__init__(file, encoding="latin1")
        self._dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        if name.endswith("Storage"):
            return name.removesuffix("Storage")
        if name.startswith("_rebuild_tensor"):
            return _Tensor
        if name.startswith("_rebuild_parameter"):
            return _Parameter
        return OrderedDict if name in ("OrderedDict", "ConfigDict") else _Call

    def persistent_load(self, pid: Any) -> str:
        _, kind, key, _, _, view = pid
        if view is not None:
            raise ValueError("views of storages are older than torch 0.4")
        self._dtypes[key] = _DTYPES[kind]
        return key


def read_legacy(path: Path) -> Any:
    """Tensors at the top or one level down, as in a state_dict or a checkpoint. The rest stays records."""
    dtypes: dict[str, torch.dtype] = {}
    with path.open("rb") as file:
        magic, _, system, content, keys = (_Unpickler(file, dtypes).load() for _ in range(5))
        if magic != _MAGIC or not system["little_endian"]:
            raise ValueError("not PyTorch's format")
        storages = {key: _storage(file, dtypes[key], path.stat().st_size) for key in keys}
    to_tensor = partial(_to_tensor, storages)
    return {
        name: {key: to_tensor(inner) for key, inner in value.items()}
        if name in ("state_dict", "model") and isinstance(value, dict)
        else to_tensor(value)
        for name, value in content.items()
    }


def _storage(file: IO[bytes], dtype: torch.dtype, end: int) -> torch.Tensor:
    count = int(np.frombuffer(file.read(8), "<u8")[0])
    if count * dtype.itemsize > end - file.tell():
        raise EOFError
    content = bytearray(file.read(count * dtype.itemsize))
    return torch.frombuffer(content, dtype=dtype) if count else torch.empty(0, dtype=dtype)


def _to_tensor(storages: dict[str, torch.Tensor], value: Any) -> Any:
    if isinstance(value, _Parameter):
        value = value.arguments[0]
    if not isinstance(value, _Tensor):
        return value
    key, offset, shape, strides, *_ = value.arguments
    return storages[key].as_strided(shape, strides, offset)
