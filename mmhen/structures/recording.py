"""One camera's footage of one flock, in however many files."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from mmhen.structures.mask import Size

DAY_S = 86_400
LONGEST_S = 366 * DAY_S
"""Of a recording. More is a wrong date or frame rate."""


@dataclass(frozen=True)
class Clip:
    """A video, or another tool's detections in one."""

    path: Path
    length_s: float
    """As the file states it. A truncated one holds less."""
    fps: float
    size: Size
    digest: str
    offset_s: float = 0
    """From the recording's start."""
    video: Path | None = None
    """Where its pictures are, if anywhere."""
    class_numbers: tuple[int, ...] = ()
    """Those that occur in a file of detections."""
    has_ids: bool = False
    """Its detections have ids that follow birds."""
    cautions: tuple[str, ...] = ()
    """What the reader of its figures should know."""


@dataclass(frozen=True)
class Recording:
    name: str
    """Unique in its analysis, and fit for a file name."""
    clips: tuple[Clip, ...]
    """In order of time."""
    birds: int
    pen: str | None = None
    start: datetime | None = None
    zones: Path | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """The sheet's other columns."""

    @property
    def length_s(self) -> float:
        return max(clip.offset_s + clip.length_s for clip in self.clips)

    @property
    def size(self) -> Size:
        return Size(*(max(sides) for sides in zip(*(clip.size for clip in self.clips), strict=True)))

    def clip_at(self, time_s: float) -> Clip:
        """Where two overlap, the earlier one counts."""
        begun = [clip for clip in self.clips if clip.offset_s <= time_s] or [self.clips[0]]
        return next((clip for clip in begun if time_s < clip.offset_s + clip.length_s), begun[-1])
