"""Table 2, without augmentation: each image is used once in an epoch, unchanged."""

_base_ = "acfpn_cbam_r101.py"

train_dataloader = dict(dataset=dict(times=1, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline)))
