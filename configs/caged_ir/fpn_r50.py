"""Table 3, row 1: ResNet-50."""

_base_ = "fpn_r101.py"

model = dict(backbone=dict(depth=50, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet50")))
