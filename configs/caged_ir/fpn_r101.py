"""The baseline, Mask R-CNN on ResNet-101 with a plain FPN: a row of Tables 3, 4 and 5, and of Figure 9."""

_base_ = "../_base_/caged_ir.py"

model = dict(backbone=dict(depth=101, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet101")))
