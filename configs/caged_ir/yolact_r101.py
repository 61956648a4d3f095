"""Table 5: YOLACT with MMDetection's settings, on the baseline's backbone, data and schedule."""

_base_ = "fpn_r101.py"

_strides = [8, 16, 32, 64, 128]

model = dict(
    _delete_=True,
    type="YOLACT",
    data_preprocessor=_base_.model.data_preprocessor,
    backbone=_base_.model.backbone,
    neck=dict(
        _base_.model.neck, start_level=1, add_extra_convs="on_input", upsample_cfg=dict(mode="bilinear")
    ),
    bbox_head=dict(
        type="BirdYOLACTHead",
        num_classes=4,
        in_channels=256,
        anchor_generator=dict(
            type="AnchorGenerator", scales=[3], ratios=[0.5, 1.0, 2.0], strides=_strides, center_offset=0.5
        ),
        bbox_coder=dict(type="DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2]),
    ),
    mask_head=dict(type="BirdYOLACTProtonet", num_classes=4, loss_mask_weight=6.125),
    train_cfg=dict(
        assigner=dict(type="BirdAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4, gt_max_assign_all=False),
        allowed_border=-1,
        pos_weight=-1,
        neg_pos_ratio=3,
    ),
    test_cfg=dict(
        nms_pre=1000,
        score_thr=0.05,
        iou_thr=0.5,
        top_k=200,
        max_per_img=100,
        mask_thr=0.5,
        mask_thr_binary=0.5,
    ),
)

# The paper's learning rate is four times YOLACT's own. Without clipping, training can quickly diverge.
optim_wrapper = dict(clip_grad=dict(max_norm=10))
