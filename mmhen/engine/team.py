"""The processes that train one model together. Usually there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from mmengine import dist

from mmhen.engine.device import choose_device
from mmhen.errors import InputError, describe_os_error
from mmhen.progress import console

LAUNCHERS = ("none", "pytorch", "slurm", "mpi")
# The others wait while the first one checks the images and fetches the weights.
_PATIENCE = timedelta(hours=2)

is_first = dist.is_main_process
size = dist.get_world_size


@contextmanager
def joined(launcher: str | None, device: str | None) -> Iterator[torch.device]:
    """Join the launcher's other processes, and yield this one's device. Only the first process speaks."""
    under_torchrun = torch.distributed.is_available() and torch.distributed.is_torchelastic_launched()
    launcher = launcher or ("pytorch" if under_torchrun else "none")
    if launcher not in LAUNCHERS:
        raise InputError(f"--launcher {launcher}: is not known. Choose from {', '.join(LAUNCHERS)}.")
    target = choose_device(device)
    if launcher == "none":
        yield target
        return
    _connect(launcher, target)
    console.quiet = not is_first()
    try:
        yield torch.device("cuda", torch.cuda.current_device()) if target.type == "cuda" else target
    finally:
        console.quiet = False
        torch.distributed.destroy_process_group()


def _connect(launcher: str, target: torch.device) -> None:
    if target.index is not None:
        raise InputError(f"--device {target}: each process takes a GPU of its own. Leave --device out.")
    if target.type == "cpu" and launcher != "pytorch":
        raise InputError(f"--launcher {launcher}: needs GPUs. On CPUs, start mmhen with torchrun.")
    needed = {"pytorch": ["RANK"], "slurm": ["SLURM_PROCID"], "mpi": ["OMPI_COMM_WORLD_RANK", "MASTER_ADDR"]}
    if missing := [name for name in needed[launcher] if name not in os.environ]:
        raise InputError(
            f"--launcher {launcher}: {missing[0]} is not set. Start mmhen through the launcher, as in: "
            "torchrun --nproc-per-node 2 -m mmhen train ..."
        )
    if target.type == "cpu":
        # MMEngine's launchers all choose a GPU.
        torch.distributed.init_process_group("gloo", timeout=_PATIENCE)
        return
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > (gpus := torch.cuda.device_count()):
        raise InputError(f"--nproc-per-node: this machine has {gpus} GPUs. Start one process for each.")
    backend = "nccl" if torch.distributed.is_nccl_available() else "gloo"
    dist.init_dist(launcher, backend, timeout=_PATIENCE.total_seconds())


@contextmanager
def together() -> Iterator[None]:
    """Wait for every process at the end of the block. If it fails in one, it fails in all."""
    if not dist.is_distributed():
        yield
        return
    problems: tuple[str, ...] = ()
    try:
        yield
    except InputError as error:
        problems = error.problems
    except OSError as error:
        problems = (describe_os_error(error),)
    if found := dict.fromkeys(line for part in dist.all_gather_object(problems) for line in part):
        raise InputError(*(found if is_first() else ()))
