"""Hands memory that is no longer used back to the system."""

import ctypes
import platform
from functools import cache


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread alone. Other systems return it by themselves."""
    if _has_glibc():
        ctypes.CDLL("libc.so.6").malloc_trim(0)


@cache
def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"
