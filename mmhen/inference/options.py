"""The options of every command that runs a model."""

from typing import Annotated, Literal

from msgspec import Meta

from mmhen.options import Options, Score, option

MODEL_DOC = "A run folder, a checkpoint or an exported model."
THRESHOLD_DOC = "The lowest score that counts as a bird. The default is the model's own threshold."
Runtime = Literal["openvino", "onnxruntime"]
Scale = Annotated[float, Meta(ge=0.05, le=4, description="a factor")]


class DeviceOptions(Options):
    device: str | None = option(
        "The device on which a checkpoint runs. The default is CUDA if there is a GPU.", default=None
    )


class RuntimeOptions(DeviceOptions):
    runtime: Runtime | None = option(
        "The library that runs an exported model. The default is OpenVINO.", default=None
    )


class TilingOptions(Options):
    tile: bool = option(
        "Run the model on large frames at their full size. Still images are cut into tiles.", default=False
    )
    scale: Scale | None = option(
        "Scale each frame by this factor. Still images are cut into tiles.", default=None
    )
    find_scale: bool = option(
        "Measure the birds' size in each camera's frames, and scale the frames to suit the model, unless "
        "`scale` or `tile` is given. If this is turned off, the model gets whole frames.",
        default=True,
    )

    @property
    def finds_scale(self) -> bool:
        return self.find_scale and not (self.tile or self.scale)


class ImageOptions(TilingOptions):
    threshold: Score | None = option(THRESHOLD_DOC, default=None)


class ModelOptions(TilingOptions, RuntimeOptions):
    """How to run a model."""
