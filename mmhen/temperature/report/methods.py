"""The methods paragraph of a temperature report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from mmhen import __version__
from mmhen.io.thermal.camera import Camera
from mmhen.progress import format_duration
from mmhen.report.cells import counted, format_list, format_range
from mmhen.report.methods import methods_section
from mmhen.report.model import ModelFacts, describe_model, missing_from_model
from mmhen.report.tables import Section
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.surface import HOTTEST_SHARE, MARGIN_SHARE

_SETTINGS = {
    "emissivity": ("emissivity", ""),
    "distance": ("distance", " m"),
    "reflected": ("reflected temperature", " °C"),
    "air": ("air temperature", " °C"),
    "humidity": ("relative humidity", "%"),
}


@dataclass(frozen=True)
class Method:
    """How the temperatures were got."""

    options: TemperatureOptions
    cameras: Sequence[Camera]
    """One for each file."""
    model: ModelFacts | None
    settings: Sequence[tuple[str, str]]
    """The rows of the report's table."""


def temperature_methods(method: Method, frames: pd.DataFrame, judged: Collection[str]) -> Section:
    """Describe what was done.

    Args:
        method: The options, the cameras and the model.
        frames: The `count` of frames, by `method`, `calibrated`, `grid_width` and `grid_height`.
        judged: Which kinds of alert could be raised: "birds" and "curve".
    """
    missing = []
    if not all(camera.name for camera in method.cameras):
        missing.append("the camera's make and model")
    if not all(camera.settings for camera in method.cameras):
        missing.append("the emissivity, the distance and the other radiometric settings in the camera")
    missing.append("the camera's accuracy and its last calibration")
    missing += ["who outlined the birds"] if method.options.labels else missing_from_model(method.model)
    paragraphs = [
        [*_describe_camera(method, frames), *_describe_birds(method)],
        _describe_alerts(method.options, judged, bool(frames["calibrated"].any())),
    ]
    return methods_section(paragraphs, missing)


def _describe_camera(method: Method, frames: pd.DataFrame) -> list[str]:
    thermal = method.options.thermal
    names = sorted({camera.name for camera in method.cameras} - {""})
    sizes = frames[["grid_width", "grid_height"]].drop_duplicates().astype(int).to_numpy()
    size = (
        format_list([f"{width} × {height}" for width, height in sizes]) + " pixels"
        if len(sizes) <= 4
        else "several sizes"
    )
    rate = (
        f", sampled at {method.options.sample_fps:g} frames per second" if method.options.sample_fps else ""
    )
    sentences = [
        f"Surface temperatures were measured with mmhen {__version__} in "
        f"{counted(frames['count'].sum(), 'thermal frame')} of {size}{rate}."
    ]
    if names:
        which = "They" if all(camera.name for camera in method.cameras) else "Some of them"
        sentences.append(
            f"{which} were taken with the {'camera' + 's' * (len(names) > 1)} {format_list(names)}."
        )
    settings = pd.DataFrame([camera.settings for camera in method.cameras if camera.settings])
    if len(settings):
        values = [
            f"{words} {format_range(settings[name].round(2))}{unit}"
            for name, (words, unit) in _SETTINGS.items()
        ]
        sentences.append(
            "The radiometric signal of the FLIR files was converted with these settings: "
            f"{format_list(values)}."
        )
        source = "They were those stored in the files"
        if len(thermal.optics) == len(_SETTINGS):
            source = "They were chosen for the analysis"
        elif thermal.optics:
            chosen = [_SETTINGS[name][0] for name in thermal.optics]
            source += f", except the {format_list(chosen)}"
        sentences.append(f"{source}.")
    methods = set(frames["method"])
    if "radiometric" in methods and settings.empty:
        scale = f", from counts on the scale {thermal.counts}" if thermal.counts else ""
        sentences.append(f"The temperatures were read as the files stored them{scale}.")
    if "estimated" in methods:
        ends = "whose ends were read from its labels"
        if thermal.range:
            ends = "whose ends were given as {:g} and {:g} °C".format(*thermal.range)
        count = frames.loc[frames["method"] == "estimated", "count"].sum()
        sentences.append(
            f"In {counted(count, 'frame')}, temperatures were estimated from the colours of a scale {ends}."
        )
        if thermal.calibrate:
            sentences.append("The colours were calibrated on a radiometric image from the same camera.")
        elif not thermal.reference:
            sentences.append("These estimates were not calibrated, so their absolute values are uncertain.")
    if thermal.reference:
        sentences.append(
            f"Each frame was calibrated on a reference surface at {thermal.reference.celsius:g} °C."
        )
    return sentences


def _describe_birds(method: Method) -> list[str]:
    options = method.options
    sentences = ["The birds' outlines were taken from label files."]
    if not options.labels:
        threshold = options.threshold or (method.model and method.model.threshold)
        score = f", at a score of {threshold:.2f} or more" if threshold else ""
        sentences = [f"The birds were outlined by a model{score}.", *describe_model(method.model)]
    margin = f"{MARGIN_SHARE:.0%} of the square root of its area"
    if options.margin is not None:
        margin = f"{options.margin:g} px"
    edge = f"The edge of each outline ({margin}), cage bars" if options.margin != 0 else "Cage bars"
    return [
        *sentences,
        f"{edge} and overlays were left out.",
        f"A bird's hottest region was the warmest square whose side was {HOTTEST_SHARE:.0%} of the square "
        "root of the bird's area, and at least 3 pixels.",
        "It was compared with the median of the other single birds of the same cage in the same frame, and "
        "with the median of the background. Huddles were measured as groups, and were left out of the "
        "birds' medians.",
    ]


def _describe_alerts(options: TemperatureOptions, judged: Collection[str], is_calibrated: bool) -> list[str]:
    rules = options.rules
    sentences = []
    if "birds" in judged:
        sentences.append(
            "A bird raised an alert if it differed from the median of the other birds in its cage by at "
            f"least {rules.mates_c:g} °C for {format_duration(rules.hold_s)}. The limit was wider in a cage "
            "whose readings varied more."
        )
    if "curve" in judged:
        sentences.append(
            f"A cage raised an alert if the median of its birds stayed at least {rules.cage_c:g} °C from "
            f"its own daily curve for {format_duration(2 * rules.hold_s)}."
        )
    for side, limit in ("above", rules.above_c), ("below", rules.below_c):
        if limit is not None and is_calibrated:
            sentences.append(f"A hottest region that stayed {side} {limit:g} °C raised an alert.")
    return sentences
