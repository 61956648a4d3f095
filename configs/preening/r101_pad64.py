"""Table 5, "Pad64": no scaling, and black padding to a multiple of 64."""

_base_ = "r101.py"

_pipeline = [
    dict(type="LoadImage"),
    dict(type="Resize", scale_factor=1.0),  # Changes no pixel. It records the scale, which prediction reads.
    dict(type="LoadBirds"),
    dict(type="Pad", size_divisor=64),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
val_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=[dict(type="LoadImageFromFile"), *_pipeline[1:]]))
