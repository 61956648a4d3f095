"""From footage of hens to numbers that a poultry scientist can publish."""

__version__ = "0.1.0"
