"""Send labels out to each format and back, and print the masks' IoU with the originals.

python tools/benchmarks/benchmark_labels.py LABELS...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from mmhen.cli.console import print_table
from mmhen.io.labels import read_labels, write_labels
from mmhen.structures import Instances, LabelSet

TARGETS: list[tuple[str, str]] = [
    ("coco", "coco.json"),
    ("labelme", "labelme"),
    ("via", "via.json"),
    ("via", "via.csv"),
    ("yolo", "yolo"),
]


def rles(instances: Instances) -> list[dict]:
    return [mask.to_rle(instances.size) for mask in instances.masks if mask is not None]


def ious(before: LabelSet, after: LabelSet) -> np.ndarray:
    returned = {image.name: rles(image.instances) for image in after.images}
    pairs = [
        p for image in before.images for p in zip(rles(image.instances), returned[image.name], strict=True)
    ]
    return np.array([coco_mask.iou([first], [second], [0])[0, 0] for first, second in pairs])


def main(sources: list[Path]) -> None:
    rows = []
    for source in sources:
        labels = read_labels(source)
        cells = []
        for to, name in TARGETS:
            with tempfile.TemporaryDirectory() as folder:
                write_labels(labels, to, Path(folder, name))
                values = ious(labels, read_labels(Path(folder, name)))
            cells.append(f"{values.mean():.4f} / {values.min():.4f}")
        rows.append((source.name, len(values), *cells))
    print_table(("Labels", "Birds", *(name for _, name in TARGETS)), rows, "Mask IoU, mean / worst bird")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
