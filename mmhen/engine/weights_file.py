"""The one place where a file of tensors is opened. Nothing in such a file is ever run."""

import pickle
import re
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from mmhen.errors import InputError

# MMDetection's checkpoints keep their training log in these. They are read as blanks.
_BOOKKEEPING = (
    "builtins.getattr",
    "mmcv.utils.config.ConfigDict",
    "mmengine.config.config.ConfigDict",
    "mmengine.logging.history_buffer.HistoryBuffer",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy.dtype",
    "numpy.ndarray",
    "torch.torch_version.TorchVersion",
)


class _Blank:
    """Takes the place of an object that we have no use for, so that its own code is not called."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_tensors(path: Path) -> dict[str, Any]:
    """The content of a .pth or .safetensors file, on the CPU: tensors and plain data."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        blanks: list[Any] = [(_Blank, name) for name in _BOOKKEEPING]
        with torch.serialization.safe_globals(blanks), warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    except MemoryError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything.
        code = isinstance(error, pickle.UnpicklingError) and re.search(r"GLOBAL ([\w.]+)", str(error))
        if code:
            raise InputError(
                f"{path}: is not opened, because it would run code ({code[1]}). "
                "Ask its maker for the weights alone, as a state_dict or a .safetensors file."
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
