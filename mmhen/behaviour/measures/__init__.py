"""The measures of a flock. Each is a `Measure` in a file of its own, and a line of `MEASURES`."""

from mmhen.behaviour.measures import (
    activity,
    bouts,
    camera,
    density,
    movement,
    observed,
    shares,
    unknown,
    zones,
)
from mmhen.behaviour.measures.base import Measure

MEASURES: list[type[Measure]] = [
    observed.ObservedTime,
    camera.CameraMoves,
    shares.TimeShares,
    bouts.Bouts,
    unknown.UnknownTime,
    density.Density,
    movement.Movement,
    zones.ZoneUse,
    activity.Activity,
]
"""In the order of their sections in the report."""
