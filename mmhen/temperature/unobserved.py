"""A thermal video that is frozen, or shows a "no signal" card, gives no readings for that time."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.io.video.sampling import sample_video
from mmhen.recordings.observation.picture import CHECK_S, PictureInspector
from mmhen.recordings.observation.stills import Moment
from mmhen.recordings.observation.survey import Surveyor
from mmhen.structures import Size
from mmhen.structures.detections import PictureFacts
from mmhen.structures.spans import count_active

FROZEN = "the picture is frozen."
BLANK = "the picture is blank, or shows a message screen instead of the cage."
_MAX_STEPS = 3
"""A frame stands for at most so many of the usual steps between frames."""


class FactsRecorder:
    """Takes one video's sampled frames in order, and gives the text that is saved with each."""

    def __init__(self) -> None:
        self._inspector = PictureInspector(is_thermal=True)

    def catch_up(self, path: Path, sample_fps: float | None, last_s: float) -> None:
        """Look at the frames up to `last_s` on which the next frame's facts depend."""
        from_s = max(0, last_s - 3 * max(CHECK_S, 1 / (sample_fps or math.inf)))
        for frame, _ in sample_video(path, sample_fps, from_s, last_s + 1e-4):
            self.record(frame.pixels(), frame.time_s)

    def record(self, pixels: np.ndarray, time_s: float) -> str:
        seen = self._inspector.inspect(pixels, time_s, math.inf)
        facts = [round(value, 4) for value in map(float, seen.facts)]
        return json.dumps([seen.picture.is_usable, *facts], separators=(",", ":"))


def parse_facts(text: str) -> tuple[bool, PictureFacts]:
    """Whether the picture can show anything, and its facts. Raises `ValueError` or `TypeError` for damage."""
    is_usable, *values = json.loads(text)
    kinds = PictureFacts.__annotations__.values()
    facts = PictureFacts(*(kind(value) for kind, value in zip(kinds, values, strict=False)))
    if not 0 <= facts.detail <= 255:
        raise ValueError(text)
    return bool(is_usable), facts


def without_unobserved(views: pd.DataFrame, birds: pd.DataFrame) -> pd.DataFrame:
    """The views, with the reason in place of the figures wherever the picture showed nothing live."""
    counts = birds["view"].value_counts().reindex(views.index, fill_value=0)
    reasons = pd.Series("", index=views.index)
    for _, video in views[views.facts != ""].assign(birds=counts).groupby("file_name"):
        frames = video.groupby("time_s").agg(facts=("facts", "first"), birds=("birds", "sum"))
        for reason, spans in _survey(frames).items():
            is_inside = count_active(spans, video.time_s.to_numpy()) > 0
            reasons[video.index[is_inside]] = FROZEN if reason == "frozen" else BLANK
    lost = (reasons != "") & (views.method != "")
    figures = {name: views[name].mask(lost) for name in ("background_c", "scale_low_c", "scale_high_c")}
    return views.assign(**figures, method=views.method.mask(lost, ""), note=views.note.mask(lost, reasons))


def _survey(frames: pd.DataFrame) -> dict[str, np.ndarray]:
    times = frames.index.to_numpy(dtype=float)
    step_s = np.median(np.diff(times)) if len(times) > 1 else CHECK_S
    ends = np.minimum(np.append(times[1:], times[-1] + step_s), times + _MAX_STEPS * step_s)
    surveyor = Surveyor(Size(1, 1))
    for time_s, end_s, text, birds in zip(
        times.tolist(), ends.tolist(), frames.facts, frames.birds, strict=True
    ):
        is_usable, facts = parse_facts(text)
        surveyor.add(Moment(time_s, end_s, facts, birds), not is_usable)
    return surveyor.finish().unobserved
