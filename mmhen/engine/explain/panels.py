"""The maps in the panels of a Grad-CAM figure."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from mmhen.engine.detector import TorchDetector
from mmhen.engine.explain.gradcam import grad_cam
from mmhen.errors import InputError
from mmhen.inference.options import TilingOptions
from mmhen.inference.scaling.search import find_scale
from mmhen.inference.spec import with_tiling
from mmhen.inference.tiled import TiledModel
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import read_picture
from mmhen.structures import Frame


def check_class(class_name: str | None, detector: TorchDetector, run: Path) -> None:
    if class_name is not None and class_name not in detector.classes:
        cause = f"{run} has no such class. Choose from {', '.join(detector.classes)}."
        raise InputError(cause, code="unknown_name", option="class_name", value=class_name)


def heat_maps(
    detector: TorchDetector,
    files: Mapping[str, Path],
    tiling: TilingOptions,
    min_score: float | None,
    class_name: str | None,
) -> Iterator[tuple[str, np.ndarray | None]]:
    """Each image's name and its map. The map is None if the model finds no bird."""
    for name, file in files.items():
        pixels = read_picture(file, ThermalOptions(), detector.card.grey_range)
        scale = tiling.scale
        if tiling.finds_scale and pixels.shape[:2] != tuple(detector.card.image_size):
            # A map has one scale, so a slanted view gets that of its middle.
            bands = find_scale(detector, [Frame(name, pixels)]).bands
            scale = bands[len(bands) // 2].scale if bands else None
        model = with_tiling(detector, tiling.tile, scale)
        tiled = model if isinstance(model, TiledModel) else None
        yield name, grad_cam(detector, pixels, min_score, class_name, tiled)
