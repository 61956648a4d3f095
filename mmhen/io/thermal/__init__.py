"""Thermal files of every kind, as frames with temperatures."""

from mmhen.io.thermal.options import Reference, ThermalOptions
from mmhen.io.thermal.reader import ThermalReader, read_thermal

__all__ = ["Reference", "ThermalOptions", "ThermalReader", "read_thermal"]
