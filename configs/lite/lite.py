"""The default: a narrow Mask R-CNN on MobileNetV3 that trains on a laptop's CPU."""

_base_ = "../_base_/mask_rcnn.py"

_width = 64
_strides = [8, 16, 32]

model = dict(
    backbone=dict(
        _delete_=True,
        type="TimmBackbone",
        model_name="mobilenetv3_large_100",
        out_indices=(2, 3, 4),
        init_cfg=dict(type="Pretrained", checkpoint="timm/mobilenetv3_large_100.ra_in1k"),
    ),
    neck=dict(in_channels=[40, 112, 960], out_channels=_width, num_outs=4, norm_cfg=dict(type="BN")),
    rpn_head=dict(
        in_channels=_width,
        feat_channels=_width,
        anchor_generator=dict(scales=[3.5, 5], strides=[*_strides, 64]),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(
            out_channels=_width, featmap_strides=_strides, roi_layer=dict(sampling_ratio=1)
        ),
        bbox_head=dict(in_channels=_width, fc_out_channels=256, reg_class_agnostic=True),
        mask_roi_extractor=dict(
            out_channels=_width, featmap_strides=_strides, roi_layer=dict(sampling_ratio=1)
        ),
        mask_head=dict(
            in_channels=_width,
            conv_out_channels=_width,
            num_convs=3,
            class_agnostic=True,
            norm_cfg=dict(type="BN"),
        ),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=400, max_per_img=200),
        rcnn=dict(sampler=dict(num=96, pos_fraction=0.4), mask_rois=24),
    ),
    test_cfg=dict(rpn=dict(nms_pre=400, max_per_img=200)),
)

# Depthwise convolutions train much faster on a CPU in this memory layout.
channels_last = True

# Images smaller than the scale below keep their size.
enlarge_images = False
_load = [
    dict(type="LoadImage"),
    dict(type="Resize", scale=(640, 512), keep_ratio=True),
    dict(type="LoadBirds"),
]
_augment = [
    dict(type="RandomView", size=384, zoom=1.25, degrees=15),
    dict(type="PaperAugment", kinds=["brightness"]),
]
_pack = dict(type="PackDetInputs")
_data = dict(type="BirdDataset", data_root=None)

train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(**_data, split="train", pipeline=[*_load, *_augment, _pack]),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**_data, split="val", pipeline=[*_load, _pack]),
)
test_dataloader = dict(val_dataloader, dataset=dict(**_data, split="test", pipeline=[*_load, _pack]))

# A number of steps rather than of epochs, so that the time it takes does not depend on the data.
train_cfg = dict(type="IterBasedTrainLoop", max_iters=1600, val_interval=200)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=0.0015, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0, custom_keys=dict(backbone=dict(lr_mult=0.4))),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [dict(type="RunLengthLR", by_epoch=False, warmup=0.05, cosine=True)]
