"""Thermal files of every kind, as frames with temperatures."""

from mmhen.io.thermal.options import Reference, ThermalOptions
from mmhen.io.thermal.reader import read_thermal

__all__ = ["Reference", "ThermalOptions", "read_thermal"]
