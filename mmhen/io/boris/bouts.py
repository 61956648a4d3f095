"""The bouts of a BORIS file, on the clock of each video."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.boris.events import Event, Observation
from mmhen.io.boris.project import read_boris
from mmhen.structures.classes import class_key


def state_events(observation: Observation) -> list[Event]:
    """Those that have a start and an end."""
    events = () if observation.unusable else observation.events
    return [event for event in events if not event.point and event.end_s > event.start_s]


def bouts_by_video(path: Path, behaviours: Sequence[str] = ()) -> dict[str, list[Event]]:
    """By the video's path as BORIS has it. With `behaviours`, only those. Refuses a file that has none."""
    bouts = defaultdict(list)
    for observation in read_boris(path):
        for video in observation.media:
            end_s = math.inf if math.isnan(video.length_s) else video.length_s
            for event in state_events(observation):
                start_s = max(0, event.start_s - video.start_s)
                if start_s < (stop_s := min(end_s, event.end_s - video.start_s)):
                    bouts[video.path].append(event._replace(start_s=start_s, end_s=stop_s))
    codes = sorted({event.behaviour for events in bouts.values() for event in events})
    if not codes:
        cause = "has no state event in a video. Point events and live observations cannot be used as clips."
        raise InputError(cause, code="empty", path=path)
    wanted = set(map(class_key, behaviours or codes))
    if unknown := [name for name in behaviours if class_key(name) not in map(class_key, codes)]:
        cause = f"is not a state event of {path.name}. Choose from: {', '.join(codes)}."
        raise InputError(cause, code="unknown_name", option="behaviours", value=unknown[0])
    return {video: [one for one in own if class_key(one.behaviour) in wanted] for video, own in bouts.items()}
