"""Table 5, "None": no scaling, and only the padding to a multiple of 32 that the pyramid needs."""

_base_ = "r101.py"

_pipeline = [
    dict(type="LoadImage"),
    dict(type="Resize", scale_factor=1.0),  # Changes no pixel. It records the scale, which prediction reads.
    dict(type="LoadBirds"),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
val_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=[dict(type="LoadImageFromFile"), *_pipeline[1:]]))
