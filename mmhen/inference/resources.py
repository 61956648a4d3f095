"""The cores and the memory that a model may use."""

import ctypes
import math
import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from mmhen.jobs.cluster import is_cluster_job

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
"""A container may show all cores of its host, and grant the time of only a few."""
_BYTES_PER_WORKER = 750_000_000
"""With large frames. Twice as much is left to the rest of the program."""
_MOST_IN_CLUSTER_JOB = 4


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        granted, period = map(int, CPU_QUOTA.read_text().split())
        allowed = min(allowed, math.ceil(granted / period))
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def affordable_workers(cores: int) -> int:
    """One for each core, as far as the memory goes."""
    workers = min(cores, max(1, psutil.virtual_memory().total // _BYTES_PER_WORKER - 2))
    return min(workers, _MOST_IN_CLUSTER_JOB) if is_cluster_job() else workers


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread alone. Other systems return it by themselves."""
    if _has_glibc():
        ctypes.CDLL("libc.so.6").malloc_trim(0)


@cache
def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
