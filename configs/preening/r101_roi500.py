"""Table 6: 500 RoIs sampled in each training image."""

_base_ = "r101.py"

model = dict(train_cfg=dict(rcnn=dict(sampler=dict(num=500))))
