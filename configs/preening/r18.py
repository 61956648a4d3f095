"""Table 3: ResNet-18. It has no COCO weights, so every layer trains, from ImageNet weights."""

_base_ = "r101_imagenet.py"

model = dict(
    backbone=dict(
        depth=18,
        frozen_stages=-1,
        norm_cfg=dict(requires_grad=True),
        init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet18"),
    ),
    neck=dict(in_channels=[64, 128, 256, 512]),
)
