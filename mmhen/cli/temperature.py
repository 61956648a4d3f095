import math
from datetime import date, datetime
from typing import Any

from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.flags import Flag
from mmhen.cli.thermal_flags import thermal_flags
from mmhen.errors import BadValueError, InputError
from mmhen.temperature.options import TemperatureOptions

_SHOWN = 10


def _parse_start(text: str) -> datetime | None:
    from mmhen.recordings.clock import parse_clock

    return parse_clock(text) if text else None


def _parse_minutes(text: str) -> float:
    try:
        minutes = float(text)
    except ValueError:
        minutes = math.nan
    if not 0 < minutes < math.inf:
        raise BadValueError("expected a number of minutes above 0.")
    return 60 * minutes


def _parse_baseline(text: str) -> float | tuple[date, date]:
    try:
        if "-" not in text[1:]:
            return float(text)
        first, _, last = text.partition(",")
        return date.fromisoformat(first.strip()), date.fromisoformat((last or first).strip())
    except ValueError:
        raise BadValueError("expected a number of days, or two dates like 2025-03-14,2025-03-16.") from None


def _take_model_as_input(values: dict[str, Any]) -> None:
    """With --labels there is no MODEL, so the first argument is an input."""
    if values.get("labels") and values["model"] is not None:
        values["inputs"] = (values["model"], *values["inputs"])
        values["model"] = None


_FLAGS = {
    "start": Flag(
        metavar="TIME",
        parse=_parse_start,
        help='The clock time at which the first file starts, such as "2025-03-14 06:00".',
    ),
    "timezone": Flag(metavar="ZONE"),
    "margin": Flag(metavar="PX"),
    "groups": Flag("--group", "CLASS"),
    "skip": Flag(metavar="CLASS"),
    "class_attribute": Flag(metavar="NAME"),
    "rules.mates_c": Flag("--mates-limit"),
    "rules.cage_c": Flag("--cage-limit"),
    "rules.hold_s": Flag(
        metavar="MINUTES",
        parse=_parse_minutes,
        help="How many minutes a bird must stay beyond its limit to raise an alert. A cage must stay "
        "beyond its limit for twice as long. The default is 5.",
    ),
    "rules.baseline": Flag(metavar="DAYS|FIRST,LAST", parse=_parse_baseline),
    "rules.above_c": Flag(),
    "rules.below_c": Flag(),
    **thermal_flags(),
}


@command_for(
    TemperatureOptions, {"model": "[MODEL]", "inputs": "[INPUT]..."}, _FLAGS, adjust=_take_model_as_input
)
def command(options: TemperatureOptions) -> None:
    """Measure each bird's surface temperature in thermal files, and raise alerts.

    \b
    Examples:
      mmhen temperature hens.onnx footage --recordings sheet.csv --sample-fps 0.1 --out temperatures
      mmhen temperature --labels flir_photos --emissivity 0.95 --out temperatures
    """
    from mmhen.temperature.report.page import NO_DIAGNOSIS
    from mmhen.temperature.results import ALERTS, REGIONS, REPORT, TEMPERATURES
    from mmhen.workflows.temperature import temperature

    done = temperature.run(options)
    say(f"Frames measured: {done.frames:,}. Readings: {done.readings:,} ({done.groups:,} of huddles).")
    if done.regions:
        say(f"Readings of named regions and spots: {done.regions:,}. Each has a row in {REGIONS}.")
    for note in done.notes:
        say(note)
    say(f"Alerts: {len(done.alerts)}.")
    for alert in done.alerts.head(_SHOWN).itertuples():
        say(f"  {alert.cage}, {alert.file_name} at {alert.start_s:.0f} s: {alert.reason}")
    say(
        NO_DIAGNOSIS
        + " The readings that are marked as estimated were calculated from colours." * done.estimated
    )
    say(f"Wrote {done.folder / REPORT}, with {TEMPERATURES} and {ALERTS} beside it.")
    if done.problems:
        raise InputError(*done.problems)
