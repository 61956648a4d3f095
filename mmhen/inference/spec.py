"""A model that is opened only when it is needed, perhaps on another machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mmhen.errors import InputError
from mmhen.inference.model import Model
from mmhen.inference.options import ModelOptions
from mmhen.inference.resources import release_freed_memory
from mmhen.inference.tiled import TiledModel
from mmhen.io.digest import file_digest
from mmhen.jobs.run import find_checkpoint
from mmhen.structures import Detector


def with_tiling(model: Model, tile: bool, scale: float | None) -> Model | TiledModel:
    """A `scale` implies tiles."""
    if scale is None:
        return TiledModel(model) if tile else model
    return TiledModel(model, scale)


def model_digest(model: Path | Detector) -> str:
    """Tells a model from others without opening it. It says little about an object in memory."""
    if isinstance(model, Path):
        return file_digest(find_checkpoint(model))
    return f"{type(model).__name__}:{','.join(model.classes)}:{model.threshold}"


@dataclass(frozen=True)
class ModelSpec:
    """`workflows.models.model_spec` makes one."""

    model: Path | Detector
    digest: str
    options: ModelOptions
    load: Callable[..., Model]
    """Opens a path. It is passed in, since a checkpoint needs the engine, which lies above this layer."""

    def to_scale(self) -> Model | None:
        """The model, if its scale is to be found from the footage. Only ours know their birds' size."""
        detector = self.open() if self.options.finds_scale else None
        return detector if isinstance(detector, Model) else None

    def open(self) -> Detector:
        model = self.model
        options = self.options
        if isinstance(model, Path):
            model = _load_once(self.load, model, self.digest, options.device, options.runtime)
        if isinstance(model, Model):
            return with_tiling(model, options.tile, options.scale)
        if options.tile or options.scale:
            cause = "needs one of mmhen's own models. Leave this option out."
            raise InputError(cause, code="conflict", option="scale" if options.scale else "tile")
        return model


def close_models() -> None:
    """Call this when a command needs its model no more."""
    _load_once.cache_clear()
    release_freed_memory()


@lru_cache(maxsize=1)
def _load_once(
    load: Callable[..., Model], path: Path, digest: str, device: str | None, runtime: str | None
) -> Model:
    """A worker opens the model once, however many jobs it is given."""
    model = load(path, device=device, runtime=runtime, parallel=True)
    if model_digest(path) != digest:
        cause = "has changed since the command started. Give a copy that does not change."
        raise InputError(cause, code="other_inputs", path=path)
    return model
