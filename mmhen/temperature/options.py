"""The options of `temperature`."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Annotated

from msgspec import Meta

from mmhen.errors import Problem, option_name
from mmhen.inference.options import MODEL_DOC, THRESHOLD_DOC, ModelOptions
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.video.rate import RateOptions
from mmhen.jobs.options import ClusterOptions, ResumeOptions
from mmhen.options import Options, PathLike, Paths, Positive, Score, option
from mmhen.recordings.options import TimezoneOptions
from mmhen.structures import Detector

SurfaceTemperature = Annotated[float, Meta(gt=-50, lt=70, description="a surface temperature in °C")]


class AlertRules(Options):
    """When a bird or a cage raises an alert."""

    mates_c: Positive = option(
        "The smallest difference, in °C, between a bird and the other birds in its cage that raises an "
        "alert. The limit is widened for a cage whose readings vary a lot.",
        default=0.9,
        kw_only=False,
    )
    cage_c: Positive = option(
        "The smallest difference, in °C, between a whole cage and its normal daily curve that raises an "
        "alert.",
        default=1.0,
        kw_only=False,
    )
    hold_s: Positive = option(
        "How long a bird must stay beyond its limit to raise an alert, in seconds. A cage must stay beyond "
        "its limit for twice as long.",
        default=300.0,
        kw_only=False,
    )
    # Not `Positive`: msgspec 0.23 crashes on a union of a number with limits and a tuple of fixed length.
    baseline: float | tuple[date, date] | None = option(
        "The days from which the normal daily curve is estimated. Give a number of days, or the first and "
        "the last day. The default is the first half of the days, but at least 1 day and at most 3.",
        default=None,
        kw_only=False,
    )
    above_c: SurfaceTemperature | None = option(
        "Raise an alert when a bird's hottest region is above this temperature, in °C. This needs "
        "calibrated frames.",
        default=None,
        kw_only=False,
    )
    below_c: SurfaceTemperature | None = option(
        "Raise an alert when a bird's hottest region is below this temperature, in °C. This needs "
        "calibrated frames.",
        default=None,
        kw_only=False,
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.above_c is not None and self.below_c is not None and self.below_c >= self.above_c:
            cause = f"must be lower than {option_name('above_c', self.above_c)}."
            yield Problem(cause, code="conflict", option="below_c", value=self.below_c)
        if isinstance(self.baseline, float) and self.baseline <= 0:
            cause = "expected a number of days above 0."
            yield Problem(cause, code="invalid_value", option="baseline", value=self.baseline)
        if isinstance(self.baseline, tuple) and self.baseline[0] > self.baseline[1]:
            days = tuple(map(str, self.baseline))
            yield Problem("give the first day first.", code="invalid_value", option="baseline", value=days)


class TemperatureOptions(TimezoneOptions, RateOptions, ModelOptions, ResumeOptions, ClusterOptions):
    model: PathLike | Detector | None = option(
        f"{MODEL_DOC} Leave it out if you give `labels`.", kw_only=False
    )
    inputs: Paths | None = option(
        "Thermal files and folders. With `labels`, the default is the labelled images.", kw_only=False
    )
    out: PathLike = option("The folder to write.", kw_only=False)
    labels: Paths = option(
        "Take the birds' outlines from this label file or folder, instead of from a model.", default=()
    )
    recordings: PathLike | None = option(
        "A CSV or Excel sheet with each file's cage, start time and other columns.", default=None
    )
    zones: PathLike | None = option(
        "A Labelme or VIA file in which the cages are drawn and named.", default=None
    )
    start: datetime | None = option("The clock time at which the first file starts.", default=None)
    interval_s: Positive | None = option(
        "The time in seconds between still images that have no clock time. They are taken in the order of "
        "their names.",
        default=None,
    )
    sample_fps: Positive | None = option(
        "How many frames per second to measure in a video. For alerts, 0.1 is enough.", default=None
    )
    margin: Annotated[float, Meta(ge=0, lt=1000, description="a number of pixels")] | None = option(
        "How many pixels at the edge of each mask are left out. The default is 4% of a bird's size.",
        default=None,
    )
    groups: Sequence[str] = option(
        "A class that stands for a huddle of birds. The default is the classes with names such as few, "
        "many or huddle.",
        default=(),
    )
    skip: Sequence[str] = option("A class that is not a bird.", default=())
    rules: AlertRules = option("The rules by which a bird or a cage raises an alert.", default=AlertRules())
    thermal: ThermalOptions = option("How to get temperatures from the files.", default=ThermalOptions())
    threshold: Score | None = option(THRESHOLD_DOC, default=None)
    class_attribute: str | None = option("The VIA region attribute that contains the class.", default=None)
    resume: bool = option(
        "Continue from the saved readings. You can also use this to try other alert rules.", default=False
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.model is None and not self.labels:
            cause = (
                f"give a model and then the thermal files, or give {option_name('labels')} instead of the "
                "model."
            )
            yield Problem(cause, code="missing_option", option="model")
        elif self.model is not None and self.labels:
            cause = f"provides the masks, and so does {option_name('model')}. Give only one of them."
            yield Problem(cause, code="conflict", option="labels")
        elif self.labels:
            for name in ("tile", "scale", "runtime", "threshold"):
                if getattr(self, name):
                    cause = f"applies only to a model. Leave it out if you give {option_name('labels')}."
                    yield Problem(cause, code="conflict", option=name)
        elif not self.inputs:
            cause = "name thermal images, videos or folders after the model."
            yield Problem(cause, code="missing_option", option="inputs")
