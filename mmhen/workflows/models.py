"""Opening the MODEL of a command."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.inference.exported import ExportedModel
from mmhen.inference.model import Model
from mmhen.inference.options import ModelOptions
from mmhen.inference.spec import ModelSpec, model_digest, with_tiling
from mmhen.io.model.exported import is_exported, read_exported
from mmhen.jobs.run import find_checkpoint
from mmhen.structures import Detector


def load_model(
    path: Path | str,
    *,
    device: str | None = None,
    config: Path | str | None = None,
    runtime: str | None = None,
    parallel: bool = False,
) -> Model:
    """Open a model. An exported one needs no torch.

    Args:
        path: A run folder, a checkpoint or an exported model.
        device: Where a checkpoint runs: "cpu", "cuda" or "cuda:N". The default is CUDA if there is a GPU.
        config: Build a checkpoint's model from this config.
        runtime: What runs an exported model: "openvino", which is the default, or "onnxruntime".
        parallel: Set an exported model, or a GPU, up for several threads that call `detect` at once.

    Returns:
        The model. Give its `predict` method an image.

    Example:
        >>> import mmhen
        >>> mmhen.load_model("hens.onnx").classes
        ('Chicken-half', 'Chicken-whole', 'Chicken-few', 'Chicken-many')
    """
    if is_exported(path := Path(path)):
        if config or device not in (None, "cpu"):
            cause = "is exported, and runs as it is on the CPU. For a config or a GPU, give its run folder."
            raise InputError(cause, code="conflict", path=path, option="config" if config else "device")
        return ExportedModel(read_exported(path), runtime, parallel)
    find_checkpoint(path)  # refuses a wrong path before torch is imported
    if runtime:
        cause = f"is not exported, so {option_name('runtime')} does not apply. Run mmhen export first."
        raise InputError(cause, code="conflict", path=path, option="runtime")
    from mmhen.engine.detector import load_detector

    return load_detector(path, device, Path(config) if config else None, parallel)


def model_spec(
    model: Path | str | Detector,
    options: ModelOptions,
    scheduler: str | None = None,
    digest: str | None = None,
) -> ModelSpec:
    """For a command whose jobs open the model themselves. `digest` is given if it is already known."""
    model = Path(model) if isinstance(model, str) else model
    if scheduler and not isinstance(model, Path):
        cause = "each worker opens the model itself. Give the model's path."
        raise InputError(cause, code="conflict", option="scheduler")
    own = ModelOptions(tile=options.tile, scale=options.scale, device=options.device, runtime=options.runtime)
    return ModelSpec(model, digest or model_digest(model), own, load_model)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--threshold {threshold:g}: is not a score. Give a number above 0, up to 1.")


@dataclass(frozen=True)
class ModelChoice:
    """The MODEL of a command whose jobs may run on other machines, with the options that apply to it."""

    model: Path | Detector
    digest: str
    tile: bool = False
    scale: float | None = None
    device: str | None = None
    runtime: str | None = None

    def open(self) -> Detector:
        model = self.model
        if isinstance(model, Path):
            model = loaded_model(model, self.digest, self.device, self.runtime)
        if isinstance(model, Model):
            return with_tiling(model, self.tile, self.scale)
        if self.tile or self.scale:
            raise InputError("Tiles need one of mmhen's own models. Leave out `tile` and `scale`.")
        return model


def refuse_to_send(model: Path | Detector | None, scheduler: str | None) -> None:
    if scheduler and not isinstance(model, Path | None):
        raise InputError("--scheduler: each worker opens the model itself. Give the model's path.")


@lru_cache(maxsize=1)
def loaded_model(path: Path, digest: str, device: str | None, runtime: str | None) -> Model:
    """Once a process, however many jobs a worker is given. A command clears this when it ends."""
    model = load_model(path, device=device, runtime=runtime, parallel=True)
    if model_digest(path) != digest:
        raise InputError(f"{path}: has changed since the command began. Give a copy that stays as it is.")
    return model
