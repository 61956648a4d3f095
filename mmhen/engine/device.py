"""Where a model runs."""

import ctypes
import platform

import torch

from mmhen.errors import InputError


def choose_device(name: str | None) -> torch.device:
    """CUDA when present, unless another is named."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in known:
        cause = f"this machine has no such device. Choose from {', '.join(known)}."
        raise InputError(cause, code="unavailable", option="device", value=name)
    return torch.device(name)


def describe_device(name: str | None) -> str:
    if (device := choose_device(name)).type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"{threads} CPU thread{'s' * (threads > 1)}"


def reuse_freed_memory() -> None:
    """glibc hands each large tensor's pages back to the system, and faults them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        mmap_threshold = -3
        libc = ctypes.CDLL("libc.so.6")
        # Larger tensors stay off the heap, which they would fragment to twice its size.
        libc.mallopt(mmap_threshold, 32 * 2**20)
        libc.mallopt(trim_threshold, 2**30)
