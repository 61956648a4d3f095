"""One bird's stretch of one behaviour."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Bout:
    start_s: float
    end_s: float
    behaviour: str = ""
    subject: str = ""
    """A track's id, or the name that a person gave the bird. Empty if there is neither."""
    cut_start: bool = False
    """It was under way when observation began, so it may have been longer."""
    cut_end: bool = False

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s
