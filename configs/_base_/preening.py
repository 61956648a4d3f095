"""The preening paper's data and settings, which are the defaults of Matterport's Mask R-CNN."""

_base_ = "mask_rcnn.py"

# As in the paper, everything without a label is treated as background.
labelled = "all"

model = dict(
    backbone=dict(norm_cfg=dict(requires_grad=False), norm_eval=True),
    roi_head=dict(bbox_head=dict(num_classes=1), mask_head=dict(num_classes=1)),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=6000, max_per_img=2000),
        rcnn=dict(sampler=dict(num=200, pos_fraction=1 / 3)),
    ),
    test_cfg=dict(rpn=dict(nms_pre=6000, max_per_img=1000), rcnn=dict(nms=dict(iou_threshold=0.3))),
)
score_threshold = 0.7

_pipeline = [
    dict(type="LoadImage"),
    dict(type="Resize", scale=(1024, 1024), keep_ratio=True),
    dict(type="LoadBirds"),
    dict(type="Pad", pad_to_square=True),
    dict(type="PackDetInputs"),
]
_data = dict(type="PreeningDataset", data_root="data/preening", pipeline=_pipeline)

train_dataloader = dict(
    batch_size=2, sampler=dict(type="InfiniteSampler", shuffle=True), dataset=dict(**_data, split="train")
)
val_dataloader = dict(
    batch_size=1, sampler=dict(type="DefaultSampler", shuffle=False), dataset=dict(**_data, split="val")
)
# DetInferencer looks for MMDetection's own loader. mmhen puts LoadImage in its place.
test_dataloader = dict(
    val_dataloader,
    dataset=dict(_data, split="test", pipeline=[dict(type="LoadImageFromFile"), *_pipeline[1:]]),
)

train_cfg = dict(type="IterBasedTrainLoop", max_iters=20000, val_interval=1000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.001, momentum=0.9, weight_decay=0.0001),
    clip_grad=dict(max_norm=5),
)
# Stop when the validation loss rises again, which means three validations without a new lowest loss.
default_hooks = dict(checkpoint=dict(best="val_loss", patience=3))
