"""Thermal files of every kind, as frames with temperatures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmhen.io.thermal.options import Reference, ThermalOptions

if TYPE_CHECKING:
    from mmhen.io.thermal.reader import ThermalReader, read_thermal

__all__ = ["Reference", "ThermalOptions", "ThermalReader", "read_thermal"]


def __getattr__(name: str) -> Any:
    """The reader is imported on first use, so that a command's help needs neither OpenCV nor PyAV."""
    if name in __all__:
        return getattr(import_module("mmhen.io.thermal.reader"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
