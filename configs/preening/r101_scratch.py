"""Table 4: no pretrained weights. Every layer trains, and so do the batch statistics."""

_base_ = "r101_imagenet.py"

model = dict(
    backbone=dict(init_cfg=None, frozen_stages=-1, norm_cfg=dict(requires_grad=True), norm_eval=False)
)
