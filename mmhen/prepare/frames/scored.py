"""The bouts that a person has scored in each video, within which its frames are to be picked."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.boris.bouts import bouts_by_video
from mmhen.io.boris.events import Event
from mmhen.io.names import best_matches
from mmhen.progress import notice


def scored_videos(videos: Sequence[Path], boris: Path, behaviours: Sequence[str]) -> dict[Path, list[Event]]:
    """A video without a bout is left out."""
    by_name = bouts_by_video(boris, behaviours)
    found: dict[Path, list[Event]] = {}
    for stated, events in by_name.items():
        matches = best_matches(stated, videos)
        if len(matches) > 1:
            cause = (
                f"its video {stated} could be {matches[0]} or {matches[1]}. Give only the one that was "
                "scored."
            )
            raise InputError(cause, code="ambiguous", path=boris, option="boris")
        # Recorders give each day's file the same name, and the other days' may not be among these videos.
        if (
            matches
            and events
            and _as_path(stated) in best_matches(str(matches[0].absolute()), map(_as_path, by_name))
        ):
            found.setdefault(matches[0], []).extend(events)
    if not found:
        cause = f"has no such bout in these videos. Its own videos are: {', '.join(list(by_name)[:5])}."
        raise InputError(cause, code="mismatch", path=boris, option="boris")
    if others := [video for video in videos if video not in found]:
        notice(f"{len(others)} videos, such as {others[0]}, have no scored bouts, so they are left out.")
    return found


def _as_path(stated: str) -> Path:
    return Path(stated.replace("\\", "/"))
