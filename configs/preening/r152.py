"""Table 3: the paper's own ResNet-152. ResNet-101's ImageNet weights fit it best, and every layer trains."""

_base_ = "r101_imagenet.py"

model = dict(
    backbone=dict(depth=152, stage_blocks=(3, 22, 22, 3), frozen_stages=-1, norm_cfg=dict(requires_grad=True))
)
