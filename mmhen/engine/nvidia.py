"""Why PyTorch cannot use an NVIDIA card that the machine has."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import torch

_GET_STARTED = "https://pytorch.org/get-started/locally/"
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"


def is_supported(index: int) -> bool:
    """Whether this torch has code for the card. Without it, CUDA is "available" and every step fails."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:
        return True
    card = torch.cuda.get_device_capability(index)
    # Machine code (sm) runs within one generation. The driver compiles the rest for any later card.
    return any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    )


def explain_unusable_card() -> str | None:
    """The cause and the remedy, for a machine on which torch can use no GPU. None if it has no such card."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    reinstall = f'Run "pip uninstall torch torchvision", and then the command that {_GET_STARTED} gives for'
    torch_name = f"torch {torch.__version__}"
    if torch.cuda.is_available():
        card = torch.cuda.get_device_name(0)
        return f"This machine's {card} is not supported by {torch_name}. {reinstall} another CUDA version."
    if name := _name_from_driver():
        if torch.version.cuda is None:
            return (
                f"This machine's {name} cannot be used, because {torch_name} has no CUDA. {reinstall} CUDA."
            )
        return (
            f"This machine's {name} cannot be used, perhaps because its driver is too old for CUDA "
            f"{torch.version.cuda}. Update the driver, or change torch. {reinstall} an older CUDA version."
        )
    if _has_card_on_bus():
        remedy = "This machine has an NVIDIA card, but no working driver was found. Install NVIDIA's driver."
        return remedy if torch.version.cuda else f"{remedy} {reinstall} CUDA."
    return None


def _name_from_driver() -> str | None:
    if program := shutil.which("nvidia-smi"):
        command = [program, "--query-gpu=name", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError):
            answer = subprocess.run(command, capture_output=True, timeout=10, check=True).stdout
            return answer.decode(errors="replace").partition("\n")[0].strip()
    return None


def _has_card_on_bus() -> bool:
    """Linux lists a card that has no driver, too."""
    with suppress(OSError):
        return any(
            (device / "vendor").read_text("ascii").startswith(_NVIDIA_VENDOR)
            and (device / "class").read_text("ascii").startswith(_DISPLAY_CLASS)
            for device in _PCI_DEVICES.iterdir()
        )
    return False
