"""The data model that every other part shares."""

from mmhen.structures.card import ModelCard
from mmhen.structures.detections import NO_ID, Detections
from mmhen.structures.detector import Detector, Frame
from mmhen.structures.instances import UNSURE, Instance, Instances
from mmhen.structures.labels import SPLITS, LabelledImage, LabelSet, Remark
from mmhen.structures.mask import Mask, Rle, Size
from mmhen.structures.recording import Clip, Recording
from mmhen.structures.thermal import ThermalFrame

__all__ = [
    "NO_ID",
    "SPLITS",
    "UNSURE",
    "Clip",
    "Detections",
    "Detector",
    "Frame",
    "Instance",
    "Instances",
    "LabelSet",
    "LabelledImage",
    "Mask",
    "ModelCard",
    "Recording",
    "Remark",
    "Rle",
    "Size",
    "ThermalFrame",
]
