"""`mmhen explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmhen.engine.explain.figure import FIGURE_SUFFIXES, Maps, plot_explanations
from mmhen.errors import InputError
from mmhen.inference.scale import ScaleMonitor
from mmhen.inference.spec import with_tiling
from mmhen.inference.tiled import TiledModel
from mmhen.io.files import visible_files
from mmhen.io.image import is_image, read_image
from mmhen.io.labels.dataset import read_split
from mmhen.io.model.exported import is_exported
from mmhen.io.partials import refuse_existing
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import read_picture
from mmhen.jobs.run import Run, find_checkpoint, is_run
from mmhen.progress import progress_bar
from mmhen.structures import Instances

MAX_IMAGES = 12
LONGEST_SIDE = 1024


@dataclass(frozen=True)
class Explanations:
    """`maps[model][image]` runs from 0 to 1, and is None where the model found no bird.

    Images and maps are scaled down to at most 1024 pixels a side.
    """

    figure: Path
    images: dict[str, np.ndarray]
    maps: Maps


def explain(
    models: Sequence[Path | str],
    images: Sequence[Path | str] = (),
    out: Path | str = "gradcam.png",
    *,
    class_name: str | None = None,
    threshold: float | None = None,
    tile: bool = False,
    scale: float | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> Explanations:
    """Draw Grad-CAM for run folders or checkpoints on the same images, which are files or folders.

    Without images, it takes three from the first run's test split. It explains the birds that reach
    `threshold` (by default each model's own), of all classes or of `class_name` alone. `tile` and `scale` are
    as in `predict`.
    """
    out = Path(out)
    runs = list(dict.fromkeys(map(Path, models)))
    _check_options(runs, out, threshold)
    checkpoints = [find_checkpoint(run) for run in runs]
    files = _image_files(list(map(Path, images))) if images else _test_images(checkpoints[0])
    if out.resolve() in [file.resolve() for file in files]:
        raise InputError(f"{out}: is one of the input images. Choose another --out.")
    refuse_existing(out, overwrite)
    shown = dict(zip(_short_names(files), _read_small(files), strict=True))

    from mmhen.engine.detector import load_detector
    from mmhen.engine.explain.gradcam import grad_cam

    maps: dict[str, dict[str, np.ndarray | None]] = {}
    with progress_bar() as bar:
        task = bar.add_task("Explaining", total=len(runs) * len(files))
        for run, name in zip(runs, _short_names(runs), strict=True):
            detector = load_detector(run, device)
            if class_name is not None and class_name not in detector.classes:
                raise InputError(
                    f"--class {class_name}: {run} has no such class. "
                    f"Choose from {', '.join(detector.classes)}."
                )
            maps[name] = {}
            runner = with_tiling(detector, tile, scale)
            tiled = runner if isinstance(runner, TiledModel) else None
            watch = ScaleMonitor(detector.card, None)
            for image, file in zip(shown, files, strict=True):
                pixels = read_picture(file, ThermalOptions(), detector.card.grey_range)
                if not tiled:
                    watch.see(image, Instances.of(pixels.shape[:2]))
                heat = grad_cam(detector, pixels, threshold, class_name, tiled)
                maps[name][image] = None if heat is None else _scaled_down(heat)
                bar.advance(task)
    plot_explanations(shown, maps, out)
    return Explanations(out, shown, maps)


def _check_options(runs: Sequence[Path], out: Path, threshold: float | None) -> None:
    if not runs:
        raise InputError("No model was given. Give one or more folders that mmhen train wrote.")
    if exported := [run for run in runs if is_exported(run)]:
        raise InputError(f"{exported[0]}: is exported, and so has no gradients. Give its run folder.")
    if out.is_dir() or out.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(
            f"--out {out}: is not a figure's name. Give a file ending in {', '.join(FIGURE_SUFFIXES)}."
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold {threshold:g}: is not a score. Give a number from 0 to 1.")


def _image_files(places: Sequence[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for place in places:
        found = list(filter(is_image, visible_files(place))) if place.is_dir() else [place]
        if not found:
            raise InputError(f"{place}: holds no images. For a video, take some with mmhen frames.")
        files |= {file.resolve(): file for file in found}
    if len(files) > MAX_IMAGES:
        raise InputError(
            f"--images: a figure holds {MAX_IMAGES} images at most, not {len(files)}. Name a few files."
        )
    return list(files.values())


def _test_images(checkpoint: Path) -> list[Path]:
    """Of those with birds, the ones with the fewest, the median number and the most."""
    data = Path(Run(checkpoint.parent).info["data"]) if is_run(checkpoint.parent) else None
    labelled = read_split(data, "test").images if data and data.is_dir() else ()
    ranked = sorted(labelled, key=lambda image: len(image.instances))
    paths = [image.path for image in ranked if image.path and len(image.instances)]
    if not paths:
        raise InputError(f"{checkpoint}: its test images cannot be found. Name some images with --images.")
    return list(dict.fromkeys([paths[0], paths[len(paths) // 2], paths[-1]]))


def _read_small(files: Sequence[Path]) -> list[np.ndarray]:
    images = []
    problems: list[str] = []
    for file in files:
        try:
            images.append(_scaled_down(read_image(file)))
        except InputError as error:
            problems.extend(error.problems)
    if problems:
        raise InputError(*problems)
    return images


def _scaled_down(picture: np.ndarray) -> np.ndarray:
    scale = min(1, LONGEST_SIDE / max(picture.shape[:2]))
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest endings that tell the paths apart."""
    parts = [path.resolve().parts for path in paths]
    length = 1
    while len({path[-length:] for path in parts}) < len(set(parts)):
        length += 1
    return ["/".join(path[-length:]) for path in parts]
