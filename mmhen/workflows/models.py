"""Opening the MODEL of a command."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.inference.exported import ExportedModel
from mmhen.inference.model import Model
from mmhen.inference.options import ModelOptions
from mmhen.inference.spec import ModelSpec, model_digest
from mmhen.io.model.checkpoint import check_may_be_checkpoint, peek_card
from mmhen.io.model.exported import ExportedFile, is_exported, read_exported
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
        path: A run folder, a checkpoint or an exported model. A folder from `teach birds` runs as its
            exported model, unless you give a `config` or a GPU as the `device`.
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
    needs_checkpoint = config or device not in (None, "cpu")
    if is_exported(path := Path(path)):
        if needs_checkpoint:
            cause = (
                "is an exported model, which always runs unchanged on the CPU. To use a config or a GPU, "
                "give its run folder."
            )
            raise InputError(cause, code="conflict", path=path, option="config" if config else "device")
        return ExportedModel(read_exported(path), runtime, parallel)
    checkpoint = find_checkpoint(path)
    if path.is_dir() and not needs_checkpoint and (exported := _taught_export(path, checkpoint)):
        return ExportedModel(exported, runtime, parallel)
    if runtime:
        cause = f"is not exported, so {option_name('runtime')} does not apply. Run mmhen export first."
        raise InputError(cause, code="conflict", path=path, option="runtime")
    check_may_be_checkpoint(checkpoint)
    from mmhen.engine.detector import load_detector

    return load_detector(path, device, Path(config) if config else None, parallel)


def _taught_export(folder: Path, checkpoint: Path) -> ExportedFile | None:
    """A teaching's export is the same model as its checkpoint, unless one of them has been replaced."""
    from mmhen.teach.birds.folder import EXPORT, is_teaching

    if is_teaching(folder) and is_exported(folder / EXPORT) and (card := peek_card(checkpoint)):
        with suppress(InputError):
            exported = read_exported(folder / EXPORT)
            # An export keeps its card as JSON, which has lists in place of tuples.
            if json.dumps(asdict(exported.card)) == json.dumps(asdict(card), default=str):
                return exported
    return None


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
