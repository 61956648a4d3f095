"""Lays a person's observation over a recording: the time that both observed, and the birds scored."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mmhen.errors import InputError
from mmhen.io.boris.project import Event
from mmhen.structures.spans import as_spans, intersect_spans
from mmhen.validation.agreement import Timeline
from mmhen.validation.pairs import Pair

Scored = Literal["every", "any", "focal"]
Span = Literal["video", "events"]

_LONG_SILENCE_S = 300.0
_SEAM_S = 1.5
"""A file's name gives its start only to the second, so a smaller step between two files is no pause."""
_SUSPECT_RATIO = 2.0
"""With this much more time than the person, the model may be counting birds or hours that they left out."""


@dataclass(frozen=True)
class Scope:
    """What the user said. None is for us to work out, or to ask."""

    scored: Scored | None = None
    tracks: Sequence[str] = ()
    span: Span | None = None
    since_s: float | None = None
    until_s: float | None = None
    offset_s: float = 0.0
    unseen: Sequence[str] = ()


@dataclass(frozen=True)
class Overlay:
    """One behaviour in one observation of one recording, on the recording's clock."""

    observation: str
    recording: str
    behaviour: str
    scored: Scored
    timeline: Timeline
    share_of_flock: float | None = None
    """Set where the person followed some birds, and we don't know which."""


def merge_focal(pairs: Sequence[Pair]) -> list[Pair]:
    """People often score one video several times over, in an observation for each bird."""
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair.recording.name, tuple(pair.pieces), pair.observation.scored].append(pair)
    merged = []
    for group in groups.values():
        subjects = [name for pair in group for name in {event.subject for event in pair.observation.events}]
        if len(group) > 1 and all(subjects) and len(set(subjects)) == len(subjects):
            name = " + ".join(pair.observation.name for pair in group)
            events = [event for pair in group for event in pair.observation.events]
            merged.append(
                group[0]._replace(observation=replace(group[0].observation, name=name, events=events))
            )
        else:
            merged += group
    return merged


def lay_over(pair: Pair, codes: Mapping[str, Sequence[str]], scope: Scope) -> list[Overlay]:
    """An overlay for each of our behaviours in `codes`, or none if the two share no time."""
    observation, recording = pair.observation, pair.recording
    compared = {code for own in codes.values() for code in own}
    states = [event for event in observation.events if event.behaviour in {*compared, *scope.unseen}]
    _refuse_unpaired(observation.name, states)
    unseen = _moved(pair, _spans(event for event in states if event.behaviour in scope.unseen), scope)
    observed = intersect_spans(
        _moved(pair, _scored_time(pair, scope), scope), recording.observed, without=unseen
    )
    if np.diff(observed).sum() < 0.01:
        return []
    bouts = (
        recording.bouts[recording.bouts["track_id"].isin(scope.tracks)] if scope.tracks else recording.bouts
    )
    sides = {
        behaviour: (
            _moved(pair, _bouts(event for event in states if event.behaviour in own), scope),
            bouts.loc[bouts["behaviour"] == behaviour, ["start_s", "end_s"]].to_numpy(),
        )
        for behaviour, own in codes.items()
    }
    subjects = {event.subject for event in observation.events} - {""}
    timelines = {name: Timeline.of(*side, observed) for name, side in sides.items()}
    unnamed = not any(event.subject for event in states) and (states or not subjects)
    single = unnamed and all(own.person.max() <= 1 for own in timelines.values())
    scored = scope.scored or ("any" if single and not scope.tracks and recording.birds != 1 else "every")
    if scored == "any":
        timelines = {
            name: Timeline.of(intersect_spans(a), intersect_spans(b), observed)
            for name, (a, b) in sides.items()
        }
    whole = Timeline.joined(list(timelines.values()))
    _ask_about_time(pair, scope, whole)
    followed = max(1, len(subjects))
    if not (scope.scored or scope.tracks) and followed < recording.birds:
        _ask_about_birds(pair, whole, followed)
    sampled = scored == "focal" and not scope.tracks and followed < recording.birds
    share = followed / recording.birds if sampled else None
    return [
        Overlay(observation.name, recording.name, name, scored, own, share) for name, own in timelines.items()
    ]


def _spans(events: Iterable[Event]) -> np.ndarray:
    return as_spans([(event.start_s, event.end_s) for event in events])


def _bouts(events: Iterable[Event]) -> np.ndarray:
    """A named bird counts once, also under two codes or modifiers at a time."""
    by_subject = defaultdict(list)
    for event in events:
        by_subject[event.subject].append(event)
    parts = [intersect_spans(_spans(own)) if subject else _spans(own) for subject, own in by_subject.items()]
    return np.concatenate([as_spans(()), *parts])


def _moved(pair: Pair, spans: np.ndarray, scope: Scope) -> np.ndarray:
    """From the player's clock to the recording's. A span is split where the recorder paused."""
    pieces = np.array(pair.pieces)
    pauses = (pieces[1:, 0] - pieces[:-1, 1] > 1e-6) | (np.abs(np.diff(pieces[:, 2])) > _SEAM_S)
    parts = []
    for starts, ends, shifts in (run.T for run in np.split(pieces, np.flatnonzero(pauses) + 1)):
        inside = spans.clip(starts[0], ends[-1])
        parts.append(inside + shifts[np.searchsorted(starts, inside, side="right") - 1] + scope.offset_s)
    moved = np.concatenate(parts)
    return moved[moved[:, 1] > moved[:, 0]].round(6)


def _marks(pair: Pair) -> np.ndarray:
    times = _spans(pair.observation.events).ravel()
    return np.sort(times[np.isfinite(times)])


def _scored_time(pair: Pair, scope: Scope) -> np.ndarray:
    """On the player's clock. A live observation without a stated end stops at its last event, as in BORIS."""
    (start, end), marks = pair.observation.scored, _marks(pair)
    first, last = (marks[0], marks[-1]) if len(marks) else (start, start)
    if scope.span == "events":
        start, end = max(start, first), min(end, last)
    elif not (scope.span or pair.observation.media or scope.until_s is not None) and math.isinf(end):
        end = last
    until = math.inf if scope.until_s is None else scope.until_s
    return as_spans([max(start, scope.since_s or 0.0), min(end, until)])


def _refuse_unpaired(name: str, events: Sequence[Event]) -> None:
    problems = [
        f'Observation "{name}": "{event.behaviour}" of {event.subject or "no focal subject"} at '
        f"{event.start_s:.3f} s lacks its start or stop, or an earlier one does. Mend it in BORIS: "
        "Observations, Fix unpaired events."
        for event in events
        if math.isnan(event.end_s)
    ]
    if problems:
        raise InputError(*problems)


def _ask_about_time(pair: Pair, scope: Scope, whole: Timeline) -> None:
    """Without an interval, BORIS doesn't record that a person scored ten minutes of an hour's video."""
    (start, end), marks = pair.observation.scored, _marks(pair)
    limited = start > 0 or end < sum(video.length_s for video in pair.observation.media) - 0.001
    if scope.span or scope.since_s is not None or scope.until_s is not None or limited or not len(marks):
        return
    margin_s = max(_LONG_SILENCE_S, 3 * np.diff(marks).max(initial=0))
    near = _moved(pair, as_spans([marks[0] - margin_s, marks[-1] + margin_s]), scope)
    low, high = (near.min(), near.max()) if len(near) else (0.0, 0.0)
    far_s = whole.durations_s - np.diff(whole.spans.clip(low, high)).ravel()
    if far_s @ whole.model > 0.1 * (whole.durations_s @ whole.model):
        raise InputError(
            f'Observation "{pair.observation.name}": its events lie between {marks[0]:.0f} and '
            f"{marks[-1]:.0f} s, but the model has many bouts long before or after. Give the part that was "
            "scored with --from and --to, or pass --span events (first to last event) or --span video (all)."
        )


def _ask_about_birds(pair: Pair, whole: Timeline, followed: int) -> None:
    person_s, model_s = whole.durations_s @ whole.person, whole.durations_s @ whole.model
    if model_s > _SUSPECT_RATIO * person_s > 0:
        raise InputError(
            f'Observation "{pair.observation.name}": has {followed} subject{"s" * (followed > 1)}, and the '
            f"model has {model_s / person_s:.1f} times its time. Say what was scored: --scored every (each "
            "bout of every bird), --scored any (whether any bird did it) or --scored focal (some birds)."
        )
