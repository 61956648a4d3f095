"""How well `prepare --masks-from-boxes` redraws people's outlines from their boxes alone.

python tools/benchmarks/benchmark_sam.py LABELS [--keep FOLDER]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmhen.imaging.overlap import mask_iou
from mmhen.io.labels.dataset import read_dataset, write_annotations
from mmhen.workflows.prepare import prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the data set that SAM outlined")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        boxes = Path(scratch, "boxes")
        outlined = arguments.keep or Path(scratch, "outlined")
        drawn = read_dataset(prepare(arguments.labels, boxes).folder)
        bare = [
            replace(i, instances=replace(i.instances, masks=(None,) * len(i.instances))) for i in drawn.images
        ]
        write_annotations(replace(drawn, images=tuple(bare)), boxes)
        start = time.process_time()
        prepare(boxes, outlined, masks_from_boxes=True)
        cpu_s = time.process_time() - start
        redrawn = {image.name: image.instances.masks for image in read_dataset(outlined).images}
    ious = []
    filled = []
    for image in drawn.images:
        for mask, other in zip(image.instances.masks, redrawn[image.name], strict=True):
            if mask:
                ious.append(mask_iou([mask], [other]).item() if other else 0)
                filled.append(mask.area / (mask.width * mask.height))
    print(f"{len(ious)} birds: IoU {np.mean(ious):.3f}, median {np.median(ious):.3f}, lowest {min(ious):.3f}")
    print(
        f"{np.mean(np.array(ious) >= 0.75):.1%} reach 0.75. The filled box alone gives {np.mean(filled):.3f}."
    )
    print(f"{cpu_s / len(drawn.images):.1f} CPU seconds an image")


if __name__ == "__main__":
    main()
