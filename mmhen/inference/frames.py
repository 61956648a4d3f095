"""The frames that a model is shown, from any kind of file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mmhen.io.footage import Footage, FootageFrame
from mmhen.io.thermal.options import ThermalOptions
from mmhen.io.thermal.pictures import GreyRange, check_grey, read_picture, render_still
from mmhen.io.thermal.sequence import SequenceFrame
from mmhen.io.thermal.stills import Still
from mmhen.structures import Detector, Frame


@dataclass(frozen=True)
class FrameSource:
    """Temperatures are drawn in grey, in the way that the model saw them in training."""

    thermal: ThermalOptions = field(default_factory=ThermalOptions)
    grey_range: GreyRange | None = None

    @classmethod
    def for_model(cls, detector: Detector | None, thermal: ThermalOptions | None = None) -> "FrameSource":
        card = getattr(detector, "card", None)
        return cls(thermal or ThermalOptions(), card.grey_range if card else None)

    def still(self, path: Path, name: str | None = None) -> Frame:
        pixels = read_picture(path, self.thermal, self.grey_range)
        return Frame(name or path.name, check_grey(pixels, self.grey_range, path))

    def footage(
        self,
        path: Path,
        name: str | None = None,
        sample_fps: float | None = None,
        from_s: float = 0,
        to_s: float = math.inf,
    ) -> Iterator[Frame]:
        """The sampled frames of a video or a FLIR sequence, each with its `time_s` and `end_s`."""
        for decoded, end_s in Footage(path, self.thermal).sample(sample_fps, from_s, to_s):
            yield self.render(decoded, name or path.name, end_s)

    def render(self, decoded: FootageFrame, name: str, end_s: float) -> Frame:
        if isinstance(decoded, SequenceFrame):
            pixels = render_still(Still(decoded.grid), self.grey_range)
        else:
            pixels = check_grey(decoded.pixels(), self.grey_range, name)
        return Frame(name, pixels, decoded.index, decoded.time_s, end_s=end_s)
