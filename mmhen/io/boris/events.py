"""What a person scored in BORIS, whichever of its files it came from."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

MAX_EVENTS = 500_000
"""In a file. A person scores a few thousand a day."""


class Event(NamedTuple):
    subject: str
    """Empty for no focal subject. To write a bout, give its track's id."""
    behaviour: str
    start_s: float
    end_s: float
    """NaN for a start or a stop that lacks its other half."""
    modifiers: str = ""
    point: bool = False
    """A point event has no duration."""


class Media(NamedTuple):
    """A video of an observation."""

    path: str
    start_s: float
    """On the clock of the events."""
    length_s: float
    """NaN where an old export doesn't say."""
    fps: float = 0.0


@dataclass(frozen=True)
class Observation:
    """Times are the player's: the videos follow one another from 0, and BORIS's time offset is taken off."""

    name: str
    events: Sequence[Event]
    media: Sequence[Media] = ()
    """Those of the first player. A live observation has none."""
    scored: tuple[float, float] = (0.0, math.inf)
    """The observation's time interval, or else its videos. Without an end where the file states none."""
    states: Collection[str] = ()
    """The behaviours with a duration that the person could choose from, as far as the file says."""
    unusable: str = ""
    """Why its times say nothing about durations in a video, if so."""
    on_clock: bool = False
    """It was scored live, with the time of day or the date in place of the time since its start."""
    caution: str = ""
    """A warning about what its file may have lost."""
    scan_interval_s: float = 0
    """The time between scans, if BORIS was set to scan sampling."""
    points: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The point events that the person could choose from, each with the names of its sets of modifiers."""


def play_in_sequence(paths: Sequence[str], lengths: Sequence[float]) -> list[Media]:
    """The videos as BORIS plays them: each starts where the one before it ends."""
    return [Media(*video) for video in zip(paths, accumulate([0.0, *lengths]), lengths, strict=False)]


class Mark(NamedTuple):
    """One press of a key."""

    time_s: float
    subject: str
    behaviour: str
    modifiers: str
    kind: str
    """One of point, start and stop, or "either" in a project, which leaves it to the order."""


def pair_marks(marks: Iterable[Mark]) -> list[Event]:
    """As BORIS does: the marks of one subject, behaviour and modifiers start and stop a state by turns."""
    events = []
    open_states: dict[tuple[str, str, str], float] = {}
    for time_s, subject, behaviour, modifiers, kind in sorted(marks, key=lambda mark: mark.time_s):
        key = subject, behaviour, modifiers
        if kind == "point":
            events.append(Event(subject, behaviour, time_s, time_s, modifiers, point=True))
        elif key in open_states and kind != "start":
            events.append(Event(subject, behaviour, open_states.pop(key), time_s, modifiers))
        elif kind == "stop" or key in open_states:
            events.append(Event(subject, behaviour, open_states.pop(key, time_s), math.nan, modifiers))
        else:
            open_states[key] = time_s
    events += [
        Event(subject, behaviour, start, math.nan, modifiers)
        for (subject, behaviour, modifiers), start in open_states.items()
    ]
    return sorted(events, key=lambda event: event.start_s)
