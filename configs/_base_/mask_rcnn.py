"""MMDetection's Mask R-CNN, changed to ignore unsure birds and birds that have only a box."""

_base_ = ["mmdet::_base_/models/mask-rcnn_r50_fpn.py", "plain_runner.py"]

model = dict(
    roi_head=dict(type="BirdRoIHead"),
    train_cfg=dict(
        rpn=dict(assigner=dict(type="BirdAssigner")),
        rcnn=dict(assigner=dict(type="BirdAssigner")),
    ),
)
