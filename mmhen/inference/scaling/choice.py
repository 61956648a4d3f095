"""The scale at which a model runs on one camera's frames."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MIN_SCALE = 0.05
MAX_SCALE = 4.0


class Band(msgspec.Struct, frozen=True):
    """A strip of the frame. Its ends are shares of the frame's height, or of its width."""

    start: Annotated[float, Meta(ge=0, le=1)]
    stop: Annotated[float, Meta(ge=0, le=1)]
    scale: Annotated[float, Meta(ge=MIN_SCALE, le=MAX_SCALE)]


class ScaleChoice(msgspec.Struct, frozen=True):
    bands: tuple[Band, ...] = ()
    """None means that whole frames go to the model. A slanted view has several."""
    axis: Literal["y", "x"] = "y"
    """The direction in which the bands follow one another."""
    bird_px: float | None = None
    """The length of a median bird in the frame, or None if too few were found to tell."""
    agreement: float | None = None
    """The mean IoU between the birds at the best scale and those at its two neighbours."""
    fits: bool = True
    """False if the model plainly does not fit the footage."""
    birds: Annotated[int, Meta(ge=0, le=10**5)] = 0
    """The most birds in one of the frames that were looked at. The model's limits leave room for them."""

    def describe(self) -> str:
        """A sentence for the user."""
        if not self.fits:
            return (
                "The model does not fit this footage at any scale. The birds that it finds are not found "
                "again when the frame is mirrored and resized."
            )
        if self.bird_px is None:
            return "Too few birds were found to measure their size, so whole frames are used."
        size = f"The birds are about {self.bird_px:.0f} px long"
        scales = [band.scale for band in self.bands]
        if not scales:
            return f"{size}, which suits the model, so whole frames are used."
        if len(scales) == 1:
            return f"{size}, so frames are scaled by {scales[0]:.2f}."
        factors = f"{min(scales):.2f} to {max(scales):.2f}"
        return f"{size}, and the view is slanted, so its parts are scaled by {factors}."
