"""The scorer, as a metric for MMEngine's validation loop."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine import dist
from mmengine.evaluator import BaseMetric

from mmhen.engine.outputs import to_instances
from mmhen.errors import InputError
from mmhen.evaluation.coco import coco_metrics
from mmhen.evaluation.threshold import choose_threshold
from mmhen.evaluation.unlabelled import drop_unlabelled
from mmhen.imaging.ranking import downweight_duplicates
from mmhen.io.labels.dataset import read_split
from mmhen.structures import Instances, LabelSet, Mask

HIGHEST_PARTIAL_THRESHOLD = 0.35
"""People label the birds that they see best. A threshold that suits those alone would lose the others."""


@METRICS.register_module()
class BirdMetric(BaseMetric):
    """Box and mask AP, and the score threshold that suits this data best."""

    default_prefix = ""
    truth: LabelSet | None = None
    """mmhen's runner has read the labels already. Otherwise they are those of the loader's data set."""
    unlabelled: Mapping[str, Mask] | None = None
    """With partial labels, the places in each image where birds may have no label."""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            self.results.append(
                (sample["img_id"], to_instances(sample["pred_instances"], sample["ori_shape"]))
            )

    def evaluate(self, size: int) -> dict[str, float | None]:
        """MMEngine would gather through pickles in the working folder, which nodes may not share."""
        found = [result for part in dist.all_gather_object(self.results) for result in part]
        self.results.clear()
        metrics = [self.compute_metrics(found) if dist.is_main_process() else {}]
        dist.broadcast_object_list(metrics)
        return metrics[0]

    def compute_metrics(self, results: list[tuple[str, Instances]]) -> dict[str, float | None]:
        # By name, so that an image which the sampler gave to two processes counts once.
        found = dict(results)
        truth = self._read_truth(found) if self.truth is None else self.truth
        found = drop_unlabelled(found, truth, self.unlabelled or {})
        threshold = choose_threshold(
            truth,
            {name: downweight_duplicates(birds) for name, birds in found.items()},
            for_counting=True,
        )
        if self.unlabelled:
            threshold = min(threshold, HIGHEST_PARTIAL_THRESHOLD)
        scores = coco_metrics(
            truth, {name: downweight_duplicates(birds, threshold) for name, birds in found.items()}
        )
        masks = scores["segm"] or {}
        return {
            "bbox_AP": scores["bbox"]["AP"],
            "segm_AP": masks.get("AP"),
            "segm_AP50": masks.get("AP50"),
            "threshold": threshold,
        }

    def _read_truth(self, names: Container[str]) -> LabelSet:
        """A data set with `indices` gives only some of its split's images."""
        meta = self.dataset_meta or {}
        if "split" not in meta:
            cause = "BirdMetric scores only a BirdDataset. For another data set, use CocoMetric."
            raise InputError(cause, code="conflict")
        labels = read_split(Path(meta["data_root"]), meta["split"]).with_classes(meta["classes"])
        return replace(labels, images=tuple(image for image in labels.images if image.name in names))
