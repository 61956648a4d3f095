"""What `mmhen analyze` was pointed at: the model or detections, the files, their sheet and their zones."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from mmhen.behaviour.folder import is_analysis
from mmhen.behaviour.mot_source import mot_clip, overhangs
from mmhen.errors import BadValueError, InputError
from mmhen.io.labels.zones import drawn_size, read_zones
from mmhen.io.mot.rows import FURTHEST_PX
from mmhen.io.video.reader import MAX_FRAME_PIXELS, is_video
from mmhen.jobs.cluster import map_jobs
from mmhen.progress import notice, with_progress
from mmhen.recordings.arrange import group_recordings, read_clip
from mmhen.recordings.clock import parse_clock
from mmhen.recordings.media import find_media
from mmhen.recordings.sheet import SheetRow, match_rows
from mmhen.structures import Clip, Mask, Recording, Size
from mmhen.structures.classes import class_key, nearest_class
from mmhen.workflows.analyze_settings import Settings
from mmhen.workflows.models import check_threshold

_OF_MOT = {"--fps": "fps", "--duration": "duration_s", "--classes": "classes"}
_OF_MODELS = {"--tile": "tile", "--scale": "scale"}


@dataclass
class Inputs:
    files: dict[str, Path]
    """Videos, or MOT files, by their paths below the folder that they share."""
    are_detections: bool
    video: Path | None = None
    """The footage of a single MOT file."""
    known: dict[Path, Clip] = field(default_factory=dict)
    """What an earlier analysis knew of videos that may be gone by now."""
    unreadable: list[str] = field(default_factory=list)

    @classmethod
    def given(
        cls, videos: Sequence[Path], detections: Sequence[Path], has_model: bool, sheet: Sequence[SheetRow]
    ) -> "Inputs":
        """Where no file is named, the sheet's are taken."""
        if has_model and detections:
            raise InputError("Give a MODEL or --detections, not both.")
        listed = list(dict.fromkeys(row.path for row in sheet))
        if has_model and (videos or listed):
            missing = [] if videos else [path for path in listed if not path.exists()]
            inputs = cls(
                _videos_in(videos or [path for path in listed if path not in missing] or listed), False
            )
            inputs.unreadable = [
                f"{path}: is in the sheet, but is missing. Check the path." for path in missing
            ]
            return inputs
        if has_model:
            raise InputError(
                "No video was given. Name videos or folders after the MODEL, or list them in --recordings. "
                "MOT text goes after --detections."
            )
        paths = list(dict.fromkeys(map(_absolute, detections or listed)))
        if not paths or any(map(is_video, paths)):
            raise InputError("Give a MODEL and then videos, or another tool's --detections as MOT text.")
        if videos and len(videos) + len(paths) > 2:
            raise InputError(
                "A video beside --detections gives the report its pictures. Give one of each, or no video."
            )
        root = os.path.commonpath([path.parent for path in paths])
        return cls(
            {path.relative_to(root).as_posix(): path for path in paths},
            True,
            _absolute(videos[0]) if videos else None,
        )

    @classmethod
    def of_summary(cls, summary: dict[str, Any]) -> "Inputs":
        inputs = summary["inputs"]
        known = {
            Path(clip["path"]): Clip(
                Path(clip["path"]),
                clip["length_s"],
                clip["fps"],
                Size(*clip["size"]),
                clip["digest"],
                video=Path(clip["path"]),
            )
            for recording in summary["recordings"]
            for clip in recording["clips"]
            if summary["model"]
        }
        files = {name: Path(path) for name, path in inputs["files"].items()}
        return cls(files, summary["model"] is None, Path(inputs["video"]) if inputs["video"] else None, known)

    def recordings(
        self, settings: Settings, sheet: Sequence[SheetRow], scheduler: str | None
    ) -> list[Recording]:
        self._check(settings)
        try:
            start = parse_clock(settings.start) if settings.start else None
        except BadValueError as error:
            raise InputError(f"--start: {error}") from error
        if start and any(row.start for row in sheet):
            raise InputError(
                "--start: the sheet of recordings has start times too. Leave out one of the two."
            )
        rows = match_rows(sheet, self.files.values()) if sheet else {}
        unused = {row.place for row in sheet} - {row.place for row in rows.values()}
        if (count := len(unused) - len(self.unreadable)) > 0:
            notice(
                f"{settings.recordings}: {count} of its lines name none of the files given, and are left out."
            )
        clips = {path: clip for path, clip in self.known.items() if not path.exists()}
        paths = [path for path in self.files.values() if path not in clips]
        read = partial(mot_clip, settings=settings, video=self.video) if self.are_detections else read_clip
        opened = map_jobs(read, paths, scheduler, Path.cwd(), str)
        for path, clip in opened if scheduler else with_progress(opened, "Opening the files", len(paths)):
            if isinstance(clip, InputError):
                self.unreadable += clip.problems
            else:
                clips[path] = clip
        if not clips:
            raise InputError(*self.unreadable)
        return group_recordings(
            self.files, clips, rows, start, settings.birds, Path(settings.zones) if settings.zones else None
        )

    def _check(self, settings: Settings) -> None:
        foreign, other = (_OF_MODELS, "a MODEL") if self.are_detections else (_OF_MOT, "--detections")
        if given := [option for option, name in foreign.items() if getattr(settings, name)]:
            hint = " To sample a video, pass --sample-fps." if "--fps" in given else ""
            raise InputError(f"{', '.join(given)}: applies only to {other}. Leave it out.{hint}")
        if self.are_detections and not settings.fps:
            raise InputError(
                "--detections: MOT text counts frames, not seconds. Give its frame rate with --fps."
            )
        if not self.are_detections:
            check_threshold(settings.threshold)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  (links keep their names)


def _videos_in(paths: Sequence[Path]) -> dict[str, Path]:
    # An earlier analysis, with its annotated video, may lie among the footage.
    videos = {
        name: _absolute(path)
        for name, path in find_media(paths).items()
        if is_video(path) and not any(map(is_analysis, _absolute(path).parents[:2]))
    }
    if not videos:
        raise InputError(f"{paths[0]}: is no video, and holds none. Behaviour is measured in video.")
    return videos


def with_zones(recording: Recording, settings: Settings) -> tuple[Recording, dict[str, Mask]]:
    """Without a video, the frame is the picture that the zones were drawn on, or else just large enough."""
    path, size = recording.zones, recording.size
    if recording.clips[0].video:
        return recording, read_zones(path, size) if path else {}
    zones = read_zones(path, None) if path else {}
    if drawn := path and drawn_size(path):
        if overhangs(size, drawn):
            raise InputError(
                f"{path}: was drawn on a picture of {drawn.width}×{drawn.height}, and the boxes of "
                f"{recording.name} reach to {size.width}×{size.height}. Draw the zones on a full-size frame."
            )
        size = drawn
    else:
        corners = [size[::-1], *(zone.box[2:] for zone in zones.values())]
        corners += [(left + 1, top + 1) for left, top, _, _ in settings.exclude]
        size = Size(max(bottom for _, bottom in corners), max(right for right, _ in corners))
        if math.prod(size) > 2 * MAX_FRAME_PIXELS or max(size) > FURTHEST_PX:
            raise InputError("--exclude: lies outside any frame. Give LEFT,TOP,WIDTH,HEIGHT in pixels.")
    return replace(recording, clips=tuple(replace(clip, size=size) for clip in recording.clips)), zones


def chosen_behaviours(classes: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
    by_key = {class_key(name): name for name in classes}
    if len(by_key) < len(classes):
        raise InputError(f"--classes {','.join(classes)}: has a name twice. Give each class its own.")
    if unknown := [name for name in wanted if class_key(name) not in by_key]:
        raise InputError(
            f'--behaviour {unknown[0]}: is not a class. Did you mean "{nearest_class(unknown[0], classes)}"? '
            f"The classes are: {', '.join(classes)}."
        )
    return tuple(dict.fromkeys(by_key[class_key(name)] for name in wanted or classes))
