"""Predictions in the form that MMDetection's `tools/test.py --out` writes, for its analysis tools."""

import pickle
from pathlib import Path
from typing import Any

import torch

from mmhen.evaluation.predictions import SplitPredictions
from mmhen.structures import Instances, LabelledImage


def dump_results(path: Path, found: SplitPredictions) -> None:
    samples = [
        _sample(number, image, found.predictions[image.name])
        for number, image in enumerate(found.truth.images, 1)
    ]
    with path.open("wb") as file:
        pickle.dump(samples, file)


def _sample(number: int, image: LabelledImage, birds: Instances) -> dict[str, Any]:
    instances: dict[str, Any] = {
        "bboxes": torch.tensor(birds.boxes, dtype=torch.float32),
        "scores": torch.tensor(birds.scores, dtype=torch.float32),
        "labels": torch.tensor(birds.labels, dtype=torch.int64),
    }
    if birds.has_mask.all():
        instances["masks"] = [mask.to_rle(birds.size) for mask in birds.masks if mask is not None]
    return {
        "img_id": number,
        "img_path": str(image.path or image.name),
        "ori_shape": tuple(birds.size),
        "pred_instances": instances,
    }
