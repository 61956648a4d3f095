"""Files in which nothing moves from the start to the end, so that no edge shows what stopped."""

from dataclasses import dataclass

from mmhen.io.video.sampling import HOLE_S
from mmhen.recordings.observation.picture import CHECK_S, DARK_LEVEL, same_light
from mmhen.recordings.observation.stills import (
    EMPTY_S,
    NOISY,
    SUDDEN_STOP_S,
    FrameCounts,
    Moment,
    may_be_key_frame,
)

_SHORTEST_S = 3.0
_MOSTLY = 0.6
_FIRST_KEY_FRAME_S = 0.5
"""Before this, a codec is still correcting the file's first frame."""
_FULL_RENEWAL = 0.7
"""Of what the first key frame renewed."""
_MISSED_KEY_FRAMES = 2.5
_LIVE_KEY_FRAMES = 3
_LIFELESS_S = 10.0


@dataclass
class _File(FrameCounts):
    """Totals over one file, or over an unbroken part of it."""

    is_from_start: bool
    level_sum: int = 0
    copies: int = 0
    """The repeats in which no pixel differs."""
    was_quiet: bool = False
    moving_checks: int = 0
    last_moving_check: float = -1
    key_frames: int = 0
    """The frames that brought new noise to most of the picture."""
    first_renewed: float = 0
    first_key_frame_s: float = 0
    last_key_frame_s: float = 0
    without_key_frame_s: float = 0

    def add(self, moment: Moment, moved: bool) -> None:
        facts = moment.facts
        self.count(moment)
        self.level_sum += facts.level
        moved = moved and not (self.was_quiet and may_be_key_frame(facts))
        self.was_quiet = facts.renewed < NOISY / 2
        self.copies += facts.renewed == 0
        if moved and moment.time_s // CHECK_S > self.last_moving_check:
            self.moving_checks += 1
            self.last_moving_check = moment.time_s // CHECK_S
        since_s = moment.time_s - self.start_s
        if since_s >= _FIRST_KEY_FRAME_S and facts.renewed >= max(NOISY, _FULL_RENEWAL * self.first_renewed):
            if not self.key_frames:
                self.first_renewed = facts.renewed
                self.first_key_frame_s = since_s
            self.key_frames += 1
            self.last_key_frame_s = since_s
        self.without_key_frame_s = max(self.without_key_frame_s, since_s - self.last_key_frame_s)

    @property
    def level(self) -> int:
        return self.level_sum // self.frames

    @property
    def is_still(self) -> bool:
        return not self.moving_checks and self.length_s >= _SHORTEST_S and self.frames >= 3

    @property
    def is_lively(self) -> bool:
        return self.moving_checks >= max(2, _MOSTLY * min(self.frames, self.length_s / CHECK_S))

    @property
    def is_repeated(self) -> bool:
        return self.repeats >= _MOSTLY * self.frames

    @property
    def has_fading_key_frames(self) -> bool:
        """Each key frame of a live camera has new noise. Those of a frozen one soon come out alike."""
        least_s = max(_MISSED_KEY_FRAMES * self.first_key_frame_s, 0.4 * self.length_s, EMPTY_S)
        return self.is_from_start and self.key_frames > 0 and self.without_key_frame_s >= least_s

    @property
    def is_lifeless(self) -> bool:
        """It has no noise at all, and too few key frames to show any."""
        has_no_noise = self.copies >= 0.85 * self.frames and self.key_frames < _LIVE_KEY_FRAMES
        return has_no_noise and self.length_s >= _LIFELESS_S


class StillFileFinder:
    """Takes a recording's usable frames in order, and keeps a few totals for each file."""

    def __init__(self) -> None:
        self._files: list[_File] = []

    def add(self, moment: Moment, moved: bool, starts_file: bool, file_start_s: float) -> None:
        if starts_file or (self._files and moment.time_s > self._files[-1].end_s + HOLE_S):
            self._files.append(_File(moment.time_s, moment.time_s - file_start_s < _FIRST_KEY_FRAME_S))
        if self._files:
            self._files[-1].add(moment, moved)

    def finish(self) -> dict[str, list[tuple[float, float]]]:
        """The spans of the files that show no live birds, by the reason."""
        found: dict[str, list[tuple[float, float]]] = {"blank": [], "dark": [], "frozen": []}
        files = self._files
        moving = [file if file.moving_checks else None for file in files]
        before = _latest(moving)
        after = _latest(moving[::-1])[::-1]
        for file, *neighbours in zip(files, before, after, strict=True):
            alike = [other for other in neighbours if other and same_light(other.level, file.level)]
            if file.is_still and (reason := _judge(file, alike)):
                found[reason].append((file.start_s, file.end_s))
        return found


def _judge(file: _File, neighbours: list[_File]) -> str | None:
    """`neighbours` are the nearest files before and after it in which something moves, in the same light."""
    is_bare_pen = any(other.is_bare for other in neighbours)
    if file.is_bare and not is_bare_pen and file.length_s >= EMPTY_S and file.with_flock < 0.1 * file.frames:
        if file.level <= DARK_LEVEL:
            return "dark"
        if file.is_repeated:
            return "blank"
    # A codec leaves no noise on a plain ground, so its repeats prove nothing there.
    if file.is_bare:
        return None
    if file.has_fading_key_frames or file.is_lifeless:
        return "frozen"
    if not file.is_repeated:
        return None
    may_be_resting = file.key_frames >= _LIVE_KEY_FRAMES and file.length_s < SUDDEN_STOP_S
    return "frozen" if not may_be_resting and any(other.is_lively for other in neighbours) else None


def _latest(files: list[_File | None]) -> list[_File | None]:
    """For each place, the last file up to there."""
    latest: list[_File | None] = [None]
    for file in files:
        latest.append(file or latest[-1])
    return latest[1:]
