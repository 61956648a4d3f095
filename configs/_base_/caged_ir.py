"""The caged-chicken paper's data and schedule."""

_base_ = "mask_rcnn.py"

# As in the paper, everything without a label is treated as background.
labelled = "all"

model = dict(roi_head=dict(bbox_head=dict(num_classes=4), mask_head=dict(num_classes=4)))

_load = [
    dict(type="LoadImage"),
    dict(type="Resize", scale=(512, 512), keep_ratio=False),
    dict(type="LoadBirds"),
]
_pack = dict(type="PackDetInputs")
_data = dict(type="CagedChickenDataset", data_root="data/caged_ir")

train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    # The paper trains on each image and five augmented copies of it.
    dataset=dict(
        type="RepeatDataset",
        times=6,
        dataset=dict(**_data, split="train", pipeline=[*_load, dict(type="PaperAugment"), _pack]),
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**_data, split="val", pipeline=[*_load, _pack]),
)
# DetInferencer looks for MMDetection's own loader. mmhen puts LoadImage in its place.
test_dataloader = dict(
    val_dataloader,
    dataset=dict(**_data, split="test", pipeline=[dict(type="LoadImageFromFile"), *_load[1:], _pack]),
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=70, val_interval=1)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="SGD", lr=0.004, momentum=0.9, weight_decay=0.0001)
)
# MMDetection lowers the learning rate after 8 and 11 of 12 epochs. These are the same fractions of the run.
param_scheduler = [dict(type="RunLengthLR", by_epoch=False, warmup=0.1, drops=[8 / 12, 11 / 12])]
