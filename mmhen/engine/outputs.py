"""What a detector returns, and the limits on it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mmhen.structures import Instances, Mask


def final_stage(model: Any) -> Any:
    """The settings by which a built detector chooses its detections."""
    return model.roi_head.test_cfg if hasattr(model, "roi_head") else model.bbox_head.test_cfg


@contextmanager
def detecting(model: Any, min_score: float) -> Iterator[None]:
    """Within this, the model returns what scores `min_score` or more, with box-sized masks if it can."""
    settings = final_stage(model)
    earlier = dict(settings)
    # MMDetection keeps scores above its threshold, and we keep those that reach it.
    settings.update(score_thr=max(min_score - 1e-6, 0), box_sized_masks=True)
    try:
        yield
    finally:
        settings.clear()
        settings.update(earlier)


def to_instances(found: Mapping[str, Any], size: tuple[int, int]) -> Instances:
    """From the fields of MMDetection's `pred_instances`. An empty mask is no bird."""
    scores = found["scores"].float().cpu().numpy()
    masks = None
    if "masks" in found:
        masks = [
            mask if isinstance(mask, Mask) else Mask.from_pixels(mask.cpu().numpy())
            for mask in found["masks"]
        ]
    boxes = found["bboxes"].float().cpu().numpy().clip(0, (size[1], size[0]) * 2)
    birds = Instances.of(size, found["labels"].cpu().numpy(), masks, boxes, scores)
    return birds[[row for row in range(len(birds)) if not masks or masks[row].counts]]
