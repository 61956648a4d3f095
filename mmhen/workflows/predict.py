"""`mmhen predict`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from mmhen.errors import InputError, Problem
from mmhen.inference.model import Model
from mmhen.inference.prediction.folder import LABELS, PREDICTIONS, RESULTS, SCALES, Totals, is_overlay
from mmhen.inference.prediction.job import PredictionJob, SavedFrame
from mmhen.inference.prediction.options import PredictOptions
from mmhen.inference.scaling.saved import announce_choices
from mmhen.inference.spec import model_digest
from mmhen.io.atomic import delete
from mmhen.io.digest import digest_if_readable, digest_of
from mmhen.io.files import write_json
from mmhen.io.footage import is_footage
from mmhen.io.image import is_image
from mmhen.io.labels import write_labels
from mmhen.io.results import write_result_rows
from mmhen.io.thermal.pictures import check_have_pictures
from mmhen.io.video.rate import with_given_rate
from mmhen.io.video.reader import check_rate_is_needed
from mmhen.jobs.fingerprint import Fingerprint
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import as_paths, workflow
from mmhen.progress import notice, with_progress
from mmhen.recordings.media import find_media
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask
from mmhen.workflows.models import load_model

_LABEL_PATHS = {"labelme": Path(LABELS), "via": Path(LABELS, "via_project.json")}
_CARD_FIELDS = (
    "name",
    "classes",
    "threshold",
    "model",
    "pipeline",
    "image_size",
    "bird_sizes",
    "data",
    "seen",
    "grey_range",
)
"""Those of mmhen 0.1.0. A further field in the digest would make saved work look like another model's."""


@dataclass(frozen=True)
class Prediction:
    """What `predict` did."""

    folder: Path
    threshold: float
    frames: int
    birds: int
    unreadable: list[Problem]
    """What is wrong with each file that was left out."""
    labels: Path | None


@workflow(PredictOptions)
@with_given_rate
def predict(options: PredictOptions) -> Prediction:
    """Find the birds in images, folders and videos, and write `results.json` and overlays.

    An unreadable file does not stop the others.

    Returns:
        The counts of frames and birds, and the files that could not be read.

    Example:
        >>> done = predict("hens.onnx", "pen.jpg", "predictions")
        >>> done.frames
        1
    """
    paths = as_paths(options.inputs)
    weights = [Path(options.model)] if isinstance(options.model, Path | str) else []
    with OutputFolder(
        options.out, PREDICTIONS, resume=options.resume, overwrite=options.overwrite, inputs=paths + weights
    ) as folder:
        files = _find_inputs(paths, folder.path, options.to)
        check_rate_is_needed(options.fps, files.values())
        model = _open_model(options)
        threshold = options.threshold or model.threshold
        folder.begin(_fingerprint(model, weights, files, options))
        if folder.result is None:
            _run(model, files, options, folder)
        totals = msgspec.convert(folder.manifest.result, Totals)
    unreadable = list(map(Problem.from_fields, totals.unreadable))
    labels = folder.path / _LABEL_PATHS[options.to] if options.to else None
    return Prediction(folder.path, threshold, totals.frames, totals.birds, unreadable, labels)


def _find_inputs(paths: list[Path], out: Path, label_tool: str | None) -> dict[str, Path]:
    """Images first, as in the results. This output or an earlier one may lie inside an input folder."""
    ours = out.resolve()
    files = [
        (name, path)
        for name, path in find_media(paths, thermal=True).items()
        if not (is_overlay(path) or path.resolve().is_relative_to(ours))
    ]
    if not files:
        cause = "contains only overlays that mmhen drew. Give the footage itself."
        raise InputError(cause, code="empty", path=paths[0])
    if label_tool and (videos := [path for _, path in files if not is_image(path)]):
        cause = f"{label_tool} opens only images. Make images with mmhen frames first."
        raise InputError(cause, code="conflict", path=videos[0], option="to")
    return dict(sorted(files, key=lambda file: is_footage(file[1])))


def _open_model(options: PredictOptions) -> Model:
    if isinstance(options.model, Model):
        return options.model
    if not isinstance(options.model, Path | str):
        raise InputError("expected a path, or a model from load_model.", code="invalid_value", option="model")
    return load_model(
        options.model, device=options.device, config=options.config, runtime=options.runtime, parallel=True
    )


def _fingerprint(
    model: Model, weights: list[Path], files: dict[str, Path], options: PredictOptions
) -> Fingerprint:
    # The card shows what a config has changed. Of a model in memory, only the card tells which it is.
    fields = {name: value for name, value in asdict(model.card).items() if name in _CARD_FIELDS}
    card = digest_of(json.dumps(fields, default=str))
    settings = {
        "model": card + "".join(map(model_digest, weights)),
        "threshold": options.threshold or model.threshold,
        "scale": options.scale or (1 if options.tile else None),
        "fps": options.fps,
        "find_scale": None if options.find_scale else False,
        "overlays": options.overlays,
        "to": options.to,
        "runtime": getattr(model, "runtime", None),
    }
    listed = with_progress(files.items(), "Listing the inputs", len(files))
    return Fingerprint(
        settings | asdict(options.thermal), {name: digest_if_readable(path) for name, path in listed}
    )


def _run(model: Model, files: dict[str, Path], options: PredictOptions, folder: OutputFolder) -> None:
    check_have_pictures(files.values(), model.card.grey_range)
    job = PredictionJob(model, files, options, folder.work)
    job.run()
    problems: list[Problem] = []
    totals = Totals(0, 0, [])
    write_result_rows(job.results / RESULTS, _number_rows(job.saved_frames(problems), totals))
    if not totals.frames:
        folder.cancel()
        raise InputError(*dict.fromkeys(problems))
    totals.unreadable = [problem.to_fields() for problem in dict.fromkeys(problems)]
    if job.scales:
        write_json(job.results / SCALES, {"version": 1, "scales": msgspec.to_builtins(job.scales)}, indent=1)
        announce_choices(job.scales)
    if options.to:
        images = tuple(_model_labelled(frame, files[frame.name]) for frame in job.saved_frames([]))
        place = _LABEL_PATHS[options.to]
        delete(job.results / LABELS)
        labels = LabelSet(model.classes, images)
        for remark in write_labels(labels, options.to, job.results / place, final_path=folder.path / place):
            notice(f"{remark.place}: {remark.reason}")
    folder.publish(msgspec.to_builtins(totals), source=job.results)


def _number_rows(frames: Iterable[SavedFrame], totals: Totals) -> Iterator[dict[str, Any]]:
    for frame in frames:
        totals.frames += 1
        totals.birds += len(frame.rows)
        yield from (row | {"image_id": totals.frames} for row in frame.rows)


def _model_labelled(frame: SavedFrame, path: Path) -> LabelledImage:
    birds = Instances.of(
        (frame.size[0], frame.size[1]),
        [row["category_id"] - 1 for row in frame.rows],
        [Mask.from_rle(row["segmentation"]) if "segmentation" in row else None for row in frame.rows],
        [(x, y, x + width, y + height) for x, y, width, height in (row["bbox"] for row in frame.rows)],
        model_labelled=True,
    )
    return LabelledImage(frame.name, birds, path)
