"""Opening the MODEL of a command."""

from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.exported import is_exported, read_exported
from mmhen.runtime.exported import ExportedModel
from mmhen.runtime.model import Model
from mmhen.runtime.tiled import TiledModel


def load_model(
    path: Path | str,
    *,
    device: str | None = None,
    config: Path | str | None = None,
    runtime: str | None = None,
    parallel: bool = False,
) -> Model:
    """A run folder, a checkpoint or an exported model. The last needs no torch.

    `parallel` sets an exported model, or a GPU, up for several threads that call `detect` at once.
    """
    if is_exported(path := Path(path)):
        if config or device not in (None, "cpu"):
            raise InputError(
                f"{path}: is exported, and runs as it is on the CPU. For a config or a GPU, give its run."
            )
        return ExportedModel(read_exported(path), runtime, parallel)
    if runtime:
        raise InputError(f"{path}: is not exported, so --runtime does not apply. Run mmhen export first.")

    from mmhen.engine.detector import load_detector

    return load_detector(path, device, Path(config) if config else None, parallel)


def in_tiles(model: Model, tile: bool, scale: float | None) -> Model | TiledModel:
    """A `scale` implies tiles."""
    if scale is None:
        return TiledModel(model) if tile else model
    return TiledModel(model, scale)
