"""Figures as the text of a table's cell."""

import math

NOT_AVAILABLE = "n/a"


def format_number(value: float | None, form: str = ".3f") -> str:
    return NOT_AVAILABLE if value is None or math.isnan(value) else format(value, form)


def format_csv_number(value: float | None) -> str:
    """For a CSV file, where what is unknown is left empty."""
    return "" if value is None else f"{value:.6g}"


def format_count(count: float | None) -> str:
    """A count, or the mean of several seeds' counts."""
    return format_number(count, ".1f").removesuffix(".0")
