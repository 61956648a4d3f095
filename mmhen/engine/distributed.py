"""The processes that train one model together. Usually there is one."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

import torch
from mmengine import dist

from mmhen.engine.device import choose_device
from mmhen.errors import InputError, Problem, describe_os_error
from mmhen.progress import console


class _Launcher(NamedTuple):
    example: str
    local_size_variable: str
    """The variable that says how many processes a machine has."""
    required_variables: tuple[str, ...]


_LAUNCHERS = {
    "pytorch": _Launcher("torchrun --nproc-per-node 2 -m mmhen", "LOCAL_WORLD_SIZE", ("RANK",)),
    # Only srun starts a step. A batch script's lone process would wait for others that were never started.
    "slurm": _Launcher(
        "srun --ntasks-per-node 2 --gpus-per-node 2 mmhen", "SLURM_STEP_TASKS_PER_NODE", ("SLURM_STEP_ID",)
    ),
    "mpi": _Launcher(
        "mpirun -n 2 -x MASTER_ADDR=localhost mmhen",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        ("OMPI_COMM_WORLD_RANK", "MASTER_ADDR"),
    ),
}
# The others wait while the main process checks the images, or scores a validation.
_TIMEOUT = timedelta(hours=2)

is_main_process = dist.is_main_process
world_size = dist.get_world_size


class _SharedError(InputError):
    """Every process raises it at the same point, and only the main process reports it."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*(problems if is_main_process() else ()))


@contextmanager
def process_group(launcher: str | None, device: str | None) -> Iterator[torch.device]:
    """Join the launcher's other processes, and yield this one's device. Only the main process prints."""
    under_torchrun = torch.distributed.is_available() and torch.distributed.is_torchelastic_launched()
    launcher = launcher or ("pytorch" if under_torchrun else "none")
    target = choose_device(device)
    if launcher == "none":
        yield target
        return
    _init_group(launcher, target)
    console.quiet = not is_main_process()
    try:
        yield torch.device("cuda", torch.cuda.current_device()) if target.type == "cuda" else target
    except _SharedError:
        _destroy_group()
        raise
    else:
        # Not after a failure of this process alone: with NCCL it would wait for those that wait for it.
        _destroy_group()
    finally:
        console.quiet = False


def _destroy_group() -> None:
    # A runner refers to itself and to the group, whose threads can abort Python if they live to see it exit.
    gc.collect()
    torch.distributed.destroy_process_group()


def _init_group(launcher: str, target: torch.device) -> None:
    if target.index is not None:
        cause = "each process uses its own GPU. Leave this option out."
        raise InputError(cause, code="conflict", option="device", value=str(target))
    if target.type == "mps":
        cause = "runs in only one process. Start mmhen without a launcher."
        raise InputError(cause, code="conflict", option="device", value=str(target))
    if target.type == "cpu" and launcher != "pytorch":
        cause = "needs GPUs. On CPUs, start mmhen with torchrun."
        raise InputError(cause, code="unavailable", option="launcher", value=launcher)
    example, local_size_variable, required_variables = _LAUNCHERS[launcher]
    if missing := [name for name in required_variables if name not in os.environ]:
        cause = f"{missing[0]} is not set. Start mmhen through the launcher, as in: {example} train ..."
        raise InputError(cause, code="unavailable", option="launcher", value=launcher)
    if target.type == "cpu":
        # MMEngine's launchers all choose a GPU.
        torch.distributed.init_process_group("gloo", timeout=_TIMEOUT)
        return
    # Slurm writes two machines with four and one with three as 4(x2),3.
    local_sizes = re.findall(r"(?:^|,)(\d+)", os.environ.get(local_size_variable, ""))
    processes = max(map(int, local_sizes), default=1)
    if processes > (gpus := torch.cuda.device_count()):
        raise InputError(
            f"a machine has {processes} processes, but this process sees {gpus} GPUs. Start one process for "
            f"each GPU, and let each process see all the GPUs: {example} train ...",
            code="mismatch",
            option="launcher",
            value=launcher,
        )
    backend = "nccl" if torch.distributed.is_nccl_available() else "gloo"
    dist.init_dist(launcher, backend, timeout=_TIMEOUT.total_seconds())


@contextmanager
def sync_errors() -> Iterator[None]:
    """Wait for every process at the end of the block. If it fails in one, it fails in all."""
    if not dist.is_distributed():
        yield
        return
    problems: tuple[Problem, ...] = ()
    try:
        yield
    except InputError as error:
        problems = error.problems
    except OSError as error:
        problems = (Problem(describe_os_error(error), code="failed"),)
    if found := dict.fromkeys(line for part in dist.all_gather_object(problems) for line in part):
        raise _SharedError(*found)


def check_same_on_all_ranks(value: object, problem: Problem) -> None:
    """Raise `problem` if the values differ. Such processes would wait for each other at different steps."""
    first, *others = dist.all_gather_object(value)
    if any(other != first for other in others):
        raise _SharedError(problem)
