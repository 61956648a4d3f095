"""`mmhen export`."""

from pathlib import Path

from mmhen.engine.detector import load_detector
from mmhen.engine.export import export_graph
from mmhen.errors import InputError
from mmhen.io.exported import Exported, is_exported, write_exported
from mmhen.io.files import refuse_existing


def export(model: Path | str, out: Path | str, *, overwrite: bool = False) -> Path:
    """Write a run's best checkpoint as one ONNX file, which every command takes as its MODEL."""
    model, out = Path(model), Path(out)
    if is_exported(model):
        raise InputError(f"{model}: is already exported. Give a run folder or a checkpoint.")
    if out.exists() and not is_exported(out):
        raise InputError(f"{out}: exists, and is no exported model. Give --out a new file name.")
    refuse_existing(out, overwrite)
    detector = load_detector(model, "cpu")
    write_exported(out, Exported(detector.card, export_graph(detector.model, model)))
    return out
