"""Table 3: ResNet-34."""

_base_ = "r18.py"

model = dict(backbone=dict(depth=34, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet34")))
