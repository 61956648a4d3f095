"""A pipeline step that shows the birds as a camera of lower resolution would."""

import cv2
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmhen.datasets.transforms import Sample, random_generator


@TRANSFORMS.register_module()
class LowerResolution(BaseTransform):
    """Shrinks a `share` of the images by up to `factor`, and enlarges them again.

    Small or distant birds are enlarged to the size that the model knows, and are then blurred like this.
    """

    def __init__(self, factor: float, share: float) -> None:
        self.factor = factor
        self.share = share

    def transform(self, results: Sample) -> Sample:
        rng = random_generator()
        if rng.random() >= self.share:
            return results
        size = results["img"].shape[1::-1]
        factor = rng.uniform(1, self.factor)
        small = [max(1, round(side / factor)) for side in size]
        shrunk = cv2.resize(results["img"], small, interpolation=cv2.INTER_AREA)
        return results | {"img": cv2.resize(shrunk, size, interpolation=cv2.INTER_LINEAR)}
