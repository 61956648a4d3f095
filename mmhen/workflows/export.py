"""`mmhen export`."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from mmhen.engine.detector import load_detector
from mmhen.engine.export import export_graph
from mmhen.errors import InputError
from mmhen.evaluation.coco import SCORE_FLOOR, coco_metrics
from mmhen.inference.exported import ExportedModel
from mmhen.inference.quantize import quantize_graph
from mmhen.io.labels.dataset import read_split
from mmhen.io.labels.grey_range import load_model_input
from mmhen.io.model.exported import ExportedFile, is_exported, write_exported
from mmhen.io.partials import refuse_existing
from mmhen.jobs.run import find_checkpoint
from mmhen.progress import notice, with_progress
from mmhen.structures import Frame, LabelSet
from mmhen.workflows.score import read_labelled_split
from mmhen.workflows.test import trained_on

CALIBRATION_IMAGES = 32
AP_TOLERANCE = 0.01


def export(
    model: Path | str,
    out: Path | str,
    *,
    int8: bool = False,
    data: Path | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a run's best checkpoint as one ONNX file, which every command takes as its MODEL.

    `int8` tries 8-bit convolutions, calibrated on the training split of `data` (by default the run's own).
    They are kept only if they are faster here and lose at most 0.01 of validation mask AP.
    """
    model = Path(model)
    out = Path(out)
    if is_exported(model):
        raise InputError(f"{model}: is already exported. Give a run folder or a checkpoint.")
    if out.exists() and not is_exported(out):
        raise InputError(f"{out}: exists, and is no exported model. Give --out a new file name.")
    if data and not int8:
        raise InputError("--data: serves only to calibrate --int8. Add that option, or leave --data out.")
    refuse_existing(out, overwrite)
    detector = load_detector(model, "cpu")
    exported = ExportedFile(detector.card, export_graph(detector.model, model))
    if int8:
        exported = _try_int8(exported, Path(data) if data else trained_on(find_checkpoint(model)))
    write_exported(out, exported)
    return out


@dataclass(frozen=True)
class _Trial:
    ap: float
    seconds: float


def _try_int8(exported: ExportedFile, data: Path) -> ExportedFile:
    validation = read_labelled_split(data, "val").with_classes(exported.card.classes)
    images = read_split(data, "train").images
    model = ExportedModel(exported, parallel=False)
    spread = images[:: -(-len(images) // CALIBRATION_IMAGES) or 1]
    if not spread:
        raise InputError(f"{data}: has no training images to calibrate on. Give --data a prepared data set.")
    examples = (
        model.inputs(model.fit(load_model_input(image, model.card.grey_range)), model.threshold)
        for image in with_progress(spread, "Calibrating")
    )
    small = replace(exported, graph=quantize_graph(exported.graph, examples))
    before = _validate(model, validation)
    after = _validate(ExportedModel(small, parallel=False), validation)
    kept = after.ap >= before.ap - AP_TOLERANCE and after.seconds < before.seconds
    notice(
        f"INT8 gives a validation mask AP of {after.ap:.3f} against {before.ap:.3f}, at "
        f"{before.seconds / after.seconds:.2f} times the speed. "
        + ("It is kept." if kept else "The model stays in single precision.")
    )
    return small if kept else exported


def _validate(model: ExportedModel, validation: LabelSet) -> _Trial:
    found = {}
    seconds = 0.0
    for image in with_progress(validation.images, "Validating"):
        frame = Frame(image.name, load_model_input(image, model.card.grey_range))
        found[image.name] = model.detect(frame, SCORE_FLOOR)
        # The call above has compiled the graph for this size.
        start = time.perf_counter()
        model.detect(frame)
        seconds += time.perf_counter() - start
    return _Trial((coco_metrics(validation, found)["segm"] or {}).get("AP") or 0, seconds)
