"""Opening the MODEL of a command."""

from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.inference.exported import ExportedModel
from mmhen.inference.model import Model
from mmhen.inference.options import ModelOptions
from mmhen.inference.spec import ModelSpec, model_digest
from mmhen.io.model.checkpoint import check_may_be_checkpoint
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
    """Open a model. An exported model does not need PyTorch.

    Args:
        path: A run folder, a checkpoint or an exported model.
        device: The device on which a checkpoint runs: "cpu", "cuda" or "cuda:N". The default is CUDA if there
            is a GPU.
        config: Build a checkpoint's model from this config.
        runtime: The library that runs an exported model: "openvino", which is the default, or "onnxruntime".
        parallel: Prepare an exported model, or a model on a GPU, for several threads that call `detect` at
            once.

    Returns:
        The model. To find birds, call its `predict` method with an image.

    Example:
        >>> import mmhen
        >>> mmhen.load_model("hens.onnx").classes
        ('Chicken-half', 'Chicken-whole', 'Chicken-few', 'Chicken-many')
    """
    if is_exported(path := Path(path)):
        if config or device not in (None, "cpu"):
            cause = (
                "is an exported model, which always runs unchanged on the CPU. To use a config or a GPU, "
                "give its run folder."
            )
            raise InputError(cause, code="conflict", path=path, option="config" if config else "device")
        return ExportedModel(read_exported(path), runtime, parallel)
    checkpoint = find_checkpoint(path)
    if runtime:
        cause = f"is not exported, so {option_name('runtime')} does not apply. Run mmhen export first."
        raise InputError(cause, code="conflict", path=path, option="runtime")
    check_may_be_checkpoint(checkpoint)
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
    own = ModelOptions(
        tile=options.tile,
        scale=options.scale,
        find_scale=options.find_scale,
        device=options.device,
        runtime=options.runtime,
    )
    return ModelSpec(model, digest or model_digest(model), own, load_model)
