"""This machine in a few words, to stand beside a speed."""

import platform

import torch

from mmhen.engine.device import choose_device


def describe_machine(device: str | None) -> str:
    if (chosen := choose_device(device)).type == "cuda":
        return f"{platform.node()} ({torch.cuda.get_device_name(chosen)})"
    threads = torch.get_num_threads()
    return f"{platform.node()} ({threads} CPU thread{'s' * (threads > 1)})"
