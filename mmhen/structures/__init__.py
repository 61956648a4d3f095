"""The data model that every other part shares."""

from mmhen.structures.bout import Bout
from mmhen.structures.card import ModelCard
from mmhen.structures.detector import Detector, Frame
from mmhen.structures.instances import UNSURE, Instances
from mmhen.structures.labels import SPLITS, LabelledImage, LabelSet, Remark
from mmhen.structures.mask import Mask, Rle, Size
from mmhen.structures.thermal import ThermalFrame

__all__ = [
    "SPLITS",
    "UNSURE",
    "Bout",
    "Detector",
    "Frame",
    "Instances",
    "LabelSet",
    "LabelledImage",
    "Mask",
    "ModelCard",
    "Remark",
    "Rle",
    "Size",
    "ThermalFrame",
]
