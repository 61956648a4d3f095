"""Trying 8-bit convolutions on an exported model."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.evaluation.coco import SCORE_FLOOR, coco_metrics
from mmhen.inference.exported import ExportedModel
from mmhen.inference.quantize import quantize_graph
from mmhen.io.labels.dataset import read_split
from mmhen.io.labels.grey_range import load_model_input
from mmhen.io.model.exported import ExportedFile
from mmhen.progress import notice, with_progress
from mmhen.structures import Frame, LabelSet

CALIBRATION_IMAGES = 32
AP_TOLERANCE = 0.01


@dataclass(frozen=True)
class _Validation:
    ap: float
    seconds: float


def try_int8(exported: ExportedFile, data: Path) -> ExportedFile:
    """The quantised model if it is faster and about as accurate on `data`. Otherwise the one given."""
    validation = _read_images(data, "val").with_classes(exported.card.classes)
    images = _read_images(data, "train").images
    model = ExportedModel(exported, parallel=False)
    calibration = images[:: math.ceil(len(images) / CALIBRATION_IMAGES)]
    examples = (
        model.inputs(model.fit(load_model_input(image, model.card.grey_range)), model.threshold)
        for image in with_progress(calibration, "Calibrating")
    )
    quantized = replace(exported, graph=quantize_graph(exported.graph, examples))
    before = _validate(model, validation)
    after = _validate(ExportedModel(quantized, parallel=False), validation)
    kept = after.ap >= before.ap - AP_TOLERANCE and after.seconds < before.seconds
    notice(
        f"INT8 gives a validation mask AP of {after.ap:.3f} instead of {before.ap:.3f}, and runs at "
        f"{before.seconds / after.seconds:.2f} times the speed. "
        + ("The INT8 model is kept." if kept else "The model stays in single precision.")
    )
    return quantized if kept else exported


def _read_images(data: Path, split: str) -> LabelSet:
    labels = read_split(data, split)
    if not labels.images:
        cause = f"has no {split} images. Pass {option_name('data')} with a prepared data set that has some."
        raise InputError(cause, code="empty", path=data, option="data")
    return labels


def _validate(model: ExportedModel, validation: LabelSet) -> _Validation:
    found = {}
    seconds = 0.0
    for image in with_progress(validation.images, "Validating"):
        frame = Frame(image.name, load_model_input(image, model.card.grey_range))
        found[image.name] = model.detect(frame, SCORE_FLOOR)
        # The call above has compiled the graph for this size.
        start = time.perf_counter()
        model.detect(frame)
        seconds += time.perf_counter() - start
    return _Validation((coco_metrics(validation, found)["segm"] or {}).get("AP") or 0, seconds)
