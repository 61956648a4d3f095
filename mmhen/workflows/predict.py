"""`mmhen predict`."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

from mmhen.errors import InputError
from mmhen.inference.model import Model
from mmhen.inference.predict_job import Job
from mmhen.inference.predictions import LABELS, OVERLAYS, RESULTS, PredictionFolder, Saved
from mmhen.io.files import atomic_folder, claimed_folder, digest_if_readable
from mmhen.io.image import is_image
from mmhen.io.labels import Format, write_labels
from mmhen.io.thermal import ThermalOptions
from mmhen.progress import notice, with_progress
from mmhen.recordings.media import find_media, is_footage
from mmhen.structures import Instances, LabelledImage, LabelSet, Mask
from mmhen.workflows.models import check_threshold, load_model, model_digest, with_tiling

LABEL_TOOLS = {"labelme": "", "via": "via_project.json"}


@dataclass(frozen=True)
class Prediction:
    """What `predict` did."""

    folder: Path
    threshold: float
    frames: int
    birds: int
    unreadable: list[str]
    """A line for each file that was passed over."""
    labels: Path | None


def predict(
    model: Path | str | Model,
    inputs: Sequence[Path | str],
    out: Path | str,
    *,
    threshold: float | None = None,
    tile: bool = False,
    scale: float | None = None,
    overlays: bool = True,
    to: str | None = None,
    config: Path | str | None = None,
    thermal: ThermalOptions | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    runtime: str | None = None,
) -> Prediction:
    """Find the birds in images, folders and videos, and write `results.json` and overlays to `out`.

    `threshold` defaults to the model's own. `tile` runs each frame in tiles, after scaling it by `scale`.
    `to` ("labelme" or "via") also writes label files to correct. An unreadable file does not stop the
    others: the result lists it. `thermal` gives the scale of files that hold temperatures, and the
    zones to keep out of the masks. `resume` goes on with a call that was interrupted.
    """
    out, paths = Path(out), tuple(map(Path, inputs))
    sources = paths if isinstance(model, Model) else (Path(model), *paths)
    check_threshold(threshold)
    folder, thermal = PredictionFolder(out), thermal or ThermalOptions()
    folder.check_free(resume, overwrite, sources)
    files = _inputs(paths, out)
    _check_label_tool(to, files)
    # Of a model in memory, only the card tells which it is.
    weights = None if isinstance(model, Model) else Path(model)
    if not isinstance(model, Model):
        model = load_model(model, device=device, config=config, runtime=runtime, parallel=True)
    detector, threshold = with_tiling(model, tile, scale), threshold or model.threshold
    options = {
        "threshold": threshold,
        "scale": getattr(detector, "scale", None),
        "overlays": overlays,
        "to": to,
    }
    options |= {"runtime": getattr(model, "runtime", None)} | asdict(thermal)
    settings = {"model": _model_digest(model, weights)} | {
        f"--{name}": value for name, value in options.items()
    }
    digests = {
        name: digest_if_readable(path)
        for name, path in with_progress(files.items(), "Listing the inputs", len(files))
    }

    with claimed_folder(out):
        totals = folder.begin({"settings": settings, "inputs": digests}, resume)
        if totals is None:
            saved = Job(detector, files, folder, threshold, overlays, thermal).run()
            if not any(one.frames for one in saved):
                folder.discard()
                raise InputError(*dict.fromkeys(problem for one in saved for problem in one.problems))
            folder.move_overlays(overlays)
            if to and not (out / LABELS).exists():
                _write_labels(folder, files, saved, detector.classes, to)
            totals = folder.finish(saved)
    return Prediction(out, threshold, labels=out / LABELS / LABEL_TOOLS[to] if to else None, **totals)


def _inputs(paths: Sequence[Path], out: Path) -> dict[str, Path]:
    """Images first, as in the results. This output or an earlier one may lie inside an input folder."""
    ours = out.resolve()
    files = [
        (name, path)
        for name, path in find_media(paths, thermal=True).items()
        if not (_is_our_output(path) or path.resolve().is_relative_to(ours))
    ]
    if not files:
        raise InputError(f"{paths[0]}: holds only overlays that mmhen drew. Give the footage itself.")
    return dict(sorted(files, key=lambda file: is_footage(file[1])))


def _is_our_output(path: Path) -> bool:
    return any(folder.name == OVERLAYS and (folder.parent / RESULTS).is_file() for folder in path.parents)


def _check_label_tool(to: str | None, files: dict[str, Path]) -> None:
    if to and to not in LABEL_TOOLS:
        raise InputError(f"--to {to}: choose from {', '.join(LABEL_TOOLS)}.")
    if to and (videos := [path for path in files.values() if not is_image(path)]):
        raise InputError(f"{videos[0]}: {to} opens only images. Make some with mmhen frames first.")


def _model_digest(model: Model, path: Path | None) -> str:
    """The card shows what a config has changed."""
    card = json.dumps(asdict(model.card), default=str).encode()
    return hashlib.sha256(card).hexdigest()[:16] + (model_digest(path) if path else "")


def _write_labels(
    folder: PredictionFolder, files: dict[str, Path], saved: list[Saved], classes: tuple[str, ...], to: str
) -> None:
    images = tuple(
        LabelledImage(name, _model_labelled(list(folder.rows(number, one)), one.size), path)
        for number, ((name, path), one) in enumerate(zip(files.items(), saved, strict=True))
        if one.frames
    )
    # The hidden folder lies as deep as the final one, so VIA's paths to the images hold.
    with atomic_folder(folder.path / LABELS, overwrite=False, marker="") as partial:
        for remark in write_labels(LabelSet(classes, images), cast(Format, to), partial / LABEL_TOOLS[to]):
            notice(f"{remark.place}: {remark.reason}")


def _model_labelled(rows: list[dict[str, Any]], size: Sequence[int]) -> Instances:
    return Instances.of(
        (size[0], size[1]),
        [row["category_id"] - 1 for row in rows],
        [Mask.from_rle(row["segmentation"]) if "segmentation" in row else None for row in rows],
        [(x, y, x + width, y + height) for x, y, width, height in (row["bbox"] for row in rows)],
        model_labelled=True,
    )
