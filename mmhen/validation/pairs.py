"""Which of a person's observations and behaviours belong to which of an analysis's."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from mmhen.behaviour.saved import SavedRecording
from mmhen.errors import InputError
from mmhen.io.boris.project import Observation
from mmhen.io.names import fold_case
from mmhen.structures.classes import class_key


class Piece(NamedTuple):
    """A stretch of the player's time, and what to add to it for the recording's."""

    start_s: float
    end_s: float
    shift_s: float


class Pair(NamedTuple):
    observation: Observation
    recording: SavedRecording
    pieces: list[Piece]
    by_video: bool
    """Otherwise the two are taken to start together."""


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in names[:most]) + more or "none"


def named(wanted: str, names: Sequence[str], what: str) -> str:
    fitting = (
        [wanted] if wanted in names else [name for name in names if class_key(name) == class_key(wanted)]
    )
    if len(fitting) != 1:
        raise InputError(f'"{wanted}" is not {what}. Choose from {listed(names, 40)}.')
    return fitting[0]


def pair_behaviours(
    theirs: Sequence[str], ours: Sequence[str], given: Mapping[str, str], nameless: bool = False
) -> dict[str, list[str]]:
    """For each of our behaviours that the person scored, their codes for it.

    Ours are `nameless` where a file of detections has only numbers for them, and the user gave no names.
    """
    chosen = {
        named(code, theirs, "a state event of the BORIS file"): named(
            name, ours, "a behaviour of the analysis"
        )
        for code, name in given.items()
    }
    pairs = {name: [code for code in chosen if chosen[code] == name] for name in ours}
    free = [code for code in theirs if code not in chosen]
    for name in ours:
        same = [code for code in free if class_key(code) == class_key(name)]
        akin = [
            code
            for code in free
            if _stem(code) == _stem(name) and class_key(code) not in map(class_key, ours)
        ]
        pairs[name] = pairs[name] or same or akin
    if (
        len(ours) == len(free) == 1
        and not chosen
        and (nameless or class_key(ours[0]).startswith(class_key(free[0])))
    ):
        pairs[ours[0]] = free
    if not any(pairs.values()):
        example = f' Say which is which, like: --behaviour "{theirs[0]}={ours[0]}"' if theirs and ours else ""
        raise InputError(
            f"No behaviour of the analysis ({listed(ours)}) is a state event of the BORIS file "
            f"({listed(theirs)}). Point events have no duration, and are not compared.{example}"
        )
    return {name: codes for name, codes in pairs.items() if codes}


def _stem(name: str) -> str:
    """Equal for preen and preening, sit and sitting, dustbathe and dust bathing."""
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=...)(ing|e)$", "", class_key(name)))


def pair_observations(
    observations: Sequence[Observation],
    recordings: Sequence[SavedRecording],
    given: Mapping[str, str | None],
    aligned: bool = False,
) -> list[Pair]:
    """By the names of the videos, or else of the observation. `aligned` says that the user gave an offset."""
    by_name = {recording.name: recording for recording in recordings}
    wanted = {
        named(name, [own.name for own in observations], "an observation of the BORIS file"): (
            by_name[named(recording, list(by_name), "a recording of the analysis")] if recording else None
        )
        for name, recording in given.items()
    }
    candidates = [own for own in observations if own.name in wanted or not wanted]
    pairs = []
    for observation in candidates:
        recording = wanted.get(observation.name)
        found = _by_video(observation, [recording] if recording else recordings, aligned or bool(recording))
        namesakes = [own for own in recordings if class_key(own.name) == class_key(observation.name)]
        if not recording and len(namesakes) == 1:
            recording = namesakes[0]
        if not recording and len(recordings) == 1 and (wanted or len(candidates) == 1):
            # Two videos with different names may well be different footage.
            filmed = any(clip.is_video for clip in recordings[0].clips)
            recording = recordings[0] if aligned or not (filmed and observation.media) else None
        if not found and recording:
            found = [Pair(observation, recording, [Piece(-math.inf, math.inf, 0.0)], by_video=False)]
        if not found and wanted:
            raise _unmatched([observation], recordings)
        pairs += found
    if not pairs:
        raise _unmatched(candidates, recordings)
    return pairs


def _unmatched(observations: Sequence[Observation], recordings: Sequence[SavedRecording]) -> InputError:
    if not observations:
        return InputError("The BORIS file has no observations. Save the project in BORIS, and try again.")
    theirs = sorted({_parts(video.path)[-1] for own in observations for video in own.media})
    ours = [_parts(clip.path)[-1] for own in recordings for clip in own.clips]
    return InputError(
        f"No observation ({listed([own.name for own in observations])}) is of a file that was analysed. "
        f"Their videos are {listed(theirs)}; the analysis has {listed(ours)}. If one shows the same footage, "
        f'say so, like: --observation "{observations[0].name}={recordings[0].name}"'
    )


def _parts(path: str) -> list[str]:
    return fold_case(path).replace("\\", "/").split("/")


def _likeness(one: str, other: str) -> int:
    """How many parts two paths share at their end. The suffix may differ, as after a conversion."""
    first, second = (
        [PurePosixPath(parts[-1]).stem, *parts[-2::-1]] for parts in (_parts(one), _parts(other))
    )
    shared = [mine == yours for mine, yours in zip(first, second, strict=False)]
    return [*shared, False].index(False)


def _by_video(observation: Observation, recordings: Sequence[SavedRecording], vouched: bool) -> list[Pair]:
    found: dict[str, Pair] = {}
    clips = [(recording, clip) for recording in recordings for clip in recording.clips]
    for video in observation.media:
        likeness = [_likeness(video.path, clip.path) for _, clip in clips]
        most = max([1, *likeness])
        best = [place for place, shared in zip(clips, likeness, strict=True) if shared == most]
        if len(best) > 1:
            raise InputError(
                f'Observation "{observation.name}": its video {video.path} may be any of '
                f"{listed([clip.path for _, clip in best])}. Say which recording it shows, like: "
                f'--observation "{observation.name}={best[0][0].name}"'
            )
        if best and len(observation.media) > 1 and math.isnan(video.start_s + video.length_s):
            raise InputError(
                f'Observation "{observation.name}": has several videos, and this file lacks their lengths. '
                "Give the .boris project, or export the events with BORIS 8 or later."
            )
        for recording, clip in best:
            if not vouched and abs(video.length_s - clip.length_s) > 2 + 0.02 * clip.length_s:
                raise InputError(
                    f'Observation "{observation.name}": its video {video.path} lasts '
                    f"{video.length_s:.0f} s, and the analysed one {clip.length_s:.0f} s. If it was cut from "
                    "that one, say where with --offset SECONDS, which may be 0."
                )
            end_s = math.inf if math.isnan(video.length_s) else video.start_s + video.length_s
            pair = found.setdefault(recording.name, Pair(observation, recording, [], by_video=True))
            pair.pieces.append(Piece(video.start_s, end_s, clip.offset_s - video.start_s))
    return list(found.values())
