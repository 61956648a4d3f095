"""Our scorer beside pycocotools on the same results: how far their figures differ, and their CPU time.

python tools/benchmarks/benchmark_scoring.py RESULTS DATASET
"""

import argparse
import contextlib
import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmhen.evaluation.coco import coco_metrics
from mmhen.evaluation.scorer import score
from mmhen.io.labels.coco import coco_bbox
from mmhen.io.labels.dataset import annotation_file, read_split
from mmhen.io.results import read_results

# Where COCOeval.stats holds AP, AP50, AP75, APM, APL, AR10, ARM and ARL.
STATS_INDICES = [0, 1, 2, 4, 5, 7, 10, 11]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the least CPU time of three tries."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def evaluate(labels: COCO, found: COCO, kind: str) -> np.ndarray:
    evaluation = COCOeval(labels, found, kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[STATS_INDICES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    truth = read_split(options.data, "test")
    predictions = read_results(options.results, truth)

    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(annotation_file(options.data, "test"))
        labels.dataset.setdefault("info", {})
        images = {image["file_name"]: image["id"] for image in labels.imgs.values()}
        classes = {category["name"]: category["id"] for category in labels.cats.values()}
        entries: dict[str, list[dict[str, Any]]] = {"bbox": [], "segm": []}
        for name, birds in predictions.items():
            for label, box, mask, value in zip(
                birds.labels, birds.boxes, birds.masks, birds.scores, strict=True
            ):
                entry = {
                    "image_id": images[name],
                    "category_id": classes[truth.classes[label]],
                    "score": value,
                }
                entries["bbox"].append(entry | {"bbox": coco_bbox(box)})
                if mask is not None:
                    entries["segm"].append(entry | {"segmentation": mask.to_rle(birds.size)})
        found = {kind: labels.loadRes(listed) for kind, listed in entries.items()}
        theirs, reference_seconds = timed(
            lambda: [evaluate(labels, one, kind) for kind, one in found.items()]
        )

    ours, coco_seconds = timed(lambda: coco_metrics(truth, predictions))
    _, all_seconds = timed(lambda: score(truth, predictions, 0.5).to_json())
    values = [[-1 if value is None else value for value in metrics.values()] for metrics in ours.values()]
    print(f"{len(truth.images)} images, {len(entries['bbox'])} detections")
    print(f"Largest difference from pycocotools: {np.abs(np.subtract(values, theirs)).max():.1e}")
    print(f"pycocotools: {reference_seconds:.2f} s")
    print(f"The same 16 metrics: {coco_seconds / reference_seconds:.2f} times that")
    print(f"Every metric, class and interval: {all_seconds / reference_seconds:.2f} times that")


if __name__ == "__main__":
    main()
