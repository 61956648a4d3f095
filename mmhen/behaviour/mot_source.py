"""Detections from another tool, as MOT text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmhen.behaviour.bout_finder import widest_gap
from mmhen.behaviour.bouts import SLACK_S
from mmhen.behaviour.options import AnalysisOptions
from mmhen.errors import InputError, option_name
from mmhen.io.digest import quick_digest
from mmhen.io.mot.text import DEFAULT_THRESHOLD, MAX_CLASSES, NO_CLASS, MotFile
from mmhen.io.video.reader import MAX_FRAME_PIXELS
from mmhen.io.video.sampling import sample_slots
from mmhen.recordings.arrange import read_clip
from mmhen.structures import Clip, Detections, Size
from mmhen.tracking.given_ids import BirdIds, join_given_ids

DEFAULT_BEHAVIOUR = "preening"


def _open(path: Path, options: AnalysisOptions) -> tuple[MotFile, BirdIds | None]:
    try:
        file_state = quick_digest(path), path.stat().st_mtime_ns
    except OSError as error:
        cause = f"cannot be read ({error.strerror}). Check the path."
        raise InputError(cause, code="unreadable", path=path) from error
    gap_s = widest_gap(options.rule) + SLACK_S
    return _read(path, float(options.fps or 0), options.duration_s, gap_s, file_state)


@lru_cache(maxsize=1)
def _read(
    path: Path, fps: float, duration_s: float | None, gap_s: float, _file_state: tuple[str, int]
) -> tuple[MotFile, BirdIds | None]:
    """Reading a day of rows takes many seconds, and both the check and the analysis need them."""
    rows = MotFile(path, fps, duration_s)
    return rows, join_given_ids(rows.blocks(), fps, gap_s)


def exceeds_frame(boxes: Size, frame: Size) -> bool:
    """Boxes may reach past the frame's edge, but not so far as those of a larger picture do."""
    return any(extent > 1.25 * side for extent, side in zip(boxes, frame, strict=True))


def mot_clip(path: Path, options: AnalysisOptions, video: Path | None = None) -> Clip:
    """`video` is the footage that the detections were made in, for the report's pictures."""
    if not path.is_file():
        raise InputError("the detections are missing. Check the path.", code="not_found", path=path)
    rows, birds = _open(path, options)
    size = Size(*(max(1, math.ceil(side)) for side in rows.extent[::-1]))
    # Boxes reach past the frame's edge.
    if math.prod(size) > 1.25 * MAX_FRAME_PIXELS:
        raise InputError(
            f"has boxes as far out as {size.width}×{size.height}. They should be in pixels.",
            code="too_large",
            path=path,
        )
    cautions = []
    if rows.rows_end_s > rows.duration_s + max(1, 1 / rows.fps):
        cautions.append(
            f"its rows go on to {rows.rows_end_s:.1f} s. Those after "
            f"{option_name('duration_s')} were left out."
        )
    if rows.numbered and not birds and not options.retrack:
        cautions.append("its ids do not each follow a bird, so the birds were tracked afresh.")
    unfiltered = () if birds or options.threshold is not None else rows.blocks()
    if low := sum(int((block["score"] < DEFAULT_THRESHOLD).sum()) for block in unfiltered):
        cautions.append(
            f"{low:,} boxes scored under {DEFAULT_THRESHOLD} and were left out. "
            f"{option_name('threshold')} sets that."
        )
    if video:
        footage = read_clip(video)
        if exceeds_frame(size, footage.size):
            raise InputError(
                f"has boxes as far out as {size.width}×{size.height}, and {video.name} is "
                f"{footage.size.width}×{footage.size.height}. Give x, y, width and height in its pixels.",
                code="mismatch",
                path=path,
            )
        size = footage.size
        cautions += _compare_with_video(rows, footage, options)
    return Clip(
        path,
        rows.duration_s,
        rows.fps,
        size,
        quick_digest(path),
        video=video,
        class_numbers=rows.classes,
        has_ids=birds is not None,
        cautions=tuple(f"{path.name}: {caution}" for caution in cautions),
    )


def _compare_with_video(rows: MotFile, footage: Clip, options: AnalysisOptions) -> list[str]:
    lengths = (
        f"lasts {rows.duration_s:.1f} s at {option_name('fps')} {rows.fps:g}, and {footage.path.name} "
        f"{footage.length_s:.1f} s at {footage.fps:.4g} frames a second."
    )
    slack_s = max(1, 1 / rows.fps, 0.002 * footage.length_s)
    if rows.duration_s > footage.length_s + slack_s:
        remedy = f"Check {option_name('fps')} and {option_name('duration_s')}, or leave out the video."
        raise InputError(f"{lengths} {remedy}", code="mismatch", path=rows.path, option="fps")
    if options.duration_s is None and rows.duration_s < footage.length_s - slack_s:
        duration = f"{option_name('duration_s')} {footage.length_s:.1f}"
        return [f"{lengths} If nothing was detected in the rest, pass {duration}."]
    return []


@dataclass(frozen=True)
class MotSource:
    options: AnalysisOptions
    class_numbers: tuple[int, ...]
    classes: tuple[str, ...]

    @classmethod
    def of(cls, clips: Sequence[Clip], options: AnalysisOptions) -> "MotSource":
        names = options.classes
        found = {number for clip in clips for number in clip.class_numbers}
        found = found or {0 if names else NO_CLASS}
        if names and (unnamed := [number for number in found if number >= len(names)]):
            raise InputError(
                f"names the numbers 0 to {len(names) - 1}, but the detections have "
                f"{max(unnamed)}. Give a name for every number from 0.",
                code="mismatch",
                option="classes",
            )
        if len(found | set(range(len(names)))) > MAX_CLASSES:
            cause = f"have over {MAX_CLASSES} classes in all. Analyse the files separately."
            raise InputError(cause, code="too_large", option="detections")
        if found == {NO_CLASS} and len(names) <= 1:
            return cls(options, (NO_CLASS,), (names or options.behaviours or (DEFAULT_BEHAVIOUR,))[:1])
        if len(found) == len(options.behaviours) == 1 and not names:
            return cls(options, tuple(found), tuple(options.behaviours))
        numbers = tuple(sorted(found | set(range(len(names)))))
        named = {NO_CLASS: "no class" if names else DEFAULT_BEHAVIOUR} | dict(enumerate(names))
        return cls(options, numbers, tuple(named.get(number, f"class {number}") for number in numbers))

    @property
    def cautions(self) -> list[str]:
        if unnamed := [name for number in self.class_numbers if (name := f"class {number}") in self.classes]:
            return [
                f"The detections have no names for {', '.join(unnamed)}. Give those from class 0 on with "
                f"{option_name('classes')}, like: {option_name('classes', ['preening', 'other'])}."
            ]
        return []

    def read(self, clip: Clip, from_s: float, to_s: float) -> Iterator[Detections]:
        rows, birds = _open(clip.path, self.options)
        default = -math.inf if birds else DEFAULT_THRESHOLD
        threshold = np.float32(default if self.options.threshold is None else self.options.threshold)
        # The first frame is taken whether or not it is a sample, so it must lie before `from_s`.
        blocks = rows.frames(from_s - 1 / rows.fps)
        for block in _sample(blocks, self.options.sample_fps) if self.options.sample_fps else blocks:
            wanted = block.between(from_s, to_s)
            wanted = wanted.of_birds(wanted.scores >= threshold)
            ids = birds.of(wanted.ids) if birds else wanted.ids
            yield replace(wanted, labels=np.searchsorted(self.class_numbers, wanted.labels), ids=ids)
            if block and block.ends[-1] >= to_s:
                return


def _sample(blocks: Iterator[Detections], rate: float) -> Iterator[Detections]:
    """The first frame in each 1 / `rate` seconds, which stands for the time until the next."""
    held: list[Detections] = []
    for block in filter(None, blocks):
        whole = Detections.joined([*held, block])
        kept = whole.where(np.diff(sample_slots(whole.times, rate), prepend=-1) > 0)
        kept = replace(kept, ends=np.r_[kept.times[1:], whole.ends[-1]])
        held = [kept.of_frames(len(kept) - 1, len(kept))]
        yield kept.of_frames(0, len(kept) - 1)
    yield from held
