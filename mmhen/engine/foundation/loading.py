"""Opening a model of the Hugging Face hub, in the number format that suits the machine."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmhen.errors import InputError, option_name
from mmhen.progress import status

_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)


def load_pretrained(class_name: str, model: str, option: str) -> Any:
    """`model` is a name on the hub, or a folder. A copy that was downloaded earlier needs no connection."""
    import transformers

    # SAM's checkpoint also holds the video model, and transformers warns about its unused parts.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load = getattr(transformers, class_name).from_pretrained
    settings = {"use_safetensors": True, "output_loading_info": True}
    loaded = None
    try:
        if not Path(model).exists():
            with suppress(OSError):
                loaded = load(model, local_files_only=True, **settings)
            if loaded is None:
                status(f"Downloading {model}. This is needed only once.")
        network, report = loaded or load(model, **settings)
    except Exception as error:
        # Only a fault of the disk has a file's name. The hub's client has many classes of error.
        if getattr(error, "filename", None):
            raise
        cause = (
            f"cannot be loaded ({str(error).partition(chr(10))[0]:.160}). Check the connection, or download "
            f"it on another computer and pass its folder as {option_name(option)}."
        )
        raise InputError(cause, code="unavailable", where=str(model), option=option) from error
    if report["missing_keys"]:
        cause = f"is another kind of model. Check {option_name(option)}."
        raise InputError(cause, code="mismatch", where=str(model), option=option)
    return network.eval()


def fastest_type(device: torch.device) -> torch.dtype:
    """bfloat16 halves the time on a CPU that has instructions for it, and is far slower on any other."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def to_input(pixels: np.ndarray, multiple: int, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """RGB bytes as a batch of one, padded below and on the right to a multiple of `multiple` pixels."""
    values = (torch.from_numpy(pixels / np.float32(255)) - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)
    height, width = pixels.shape[:2]
    padded = torch.nn.functional.pad(values.permute(2, 0, 1), (0, -width % multiple, 0, -height % multiple))
    return padded[None].to(device, dtype)
