"""`mmhen frames`."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import InputError, Problem
from mmhen.io.video.rate import with_given_rate
from mmhen.io.video.reader import check_rate_is_needed
from mmhen.options import as_paths, workflow
from mmhen.prepare.frames.inputs import cage_names, find_videos, folder_names
from mmhen.prepare.frames.options import FramesOptions
from mmhen.prepare.frames.scored import scored_videos
from mmhen.prepare.frames.stills import draw_stills, holds_stills
from mmhen.prepare.frames.video import KeyFrames, pick_key_frames

__all__ = ["FramesResult", "KeyFrames", "SomeVideosFailedError", "frames"]


class FramesResult(list[KeyFrames]):
    """The key frames of each video. `stills` has the PNGs that were drawn from single thermal files."""

    def __init__(self) -> None:
        super().__init__()
        self.stills: list[Path] = []


class SomeVideosFailedError(InputError):
    """The other files were done, and are in `done`."""

    def __init__(self, problems: Sequence[Problem], done: FramesResult) -> None:
        super().__init__(*problems)
        self.done = done


@workflow(FramesOptions)
@with_given_rate
def frames(options: FramesOptions) -> FramesResult:
    """Write the key frames of each video to a folder of its own in `out`.

    A frame is picked when its mean grey-level difference from the last picked frame reaches a threshold. FLIR
    sequences and single thermal files become grey PNGs that keep their temperatures.

    If the call is interrupted, call it again to continue. Finished videos are skipped. If a file cannot be
    used, the other files are processed first, and then a SomeVideosFailedError is raised.

    Returns:
        A list with the files and times of each video's key frames.

    Example:
        >>> [picked] = frames("pen1.mp4", "frames", count=2)
        >>> picked.times_s
        [0.0, 1.5]
    """
    out = Path(options.out)
    if out.is_file():
        raise InputError("is a file. Give a folder for the frames.", code="not_our_output", path=out)
    paths = as_paths(options.videos)
    stills = list(filter(holds_stills, paths))
    videos = find_videos([path for path in paths if path not in stills])
    check_rate_is_needed(options.fps, videos)
    cages = cage_names(videos, Path(options.recordings) if options.recordings else None)
    scored = scored_videos(videos, Path(options.boris), options.behaviours) if options.boris else {}
    done = FramesResult()
    problems: list[Problem] = []
    if stills:
        try:
            done.stills, problems = draw_stills(stills, out, options.thermal, options.overwrite)
        except InputError as error:
            problems += error.problems
    for video, name in folder_names(videos).items():
        if scored and video not in scored:
            continue
        try:
            done.append(pick_key_frames(video, out / name, cages[video], options, scored.get(video, ())))
        except InputError as error:
            problems += error.problems
    if problems:
        raise SomeVideosFailedError(problems, done)
    return done
