"""Table 2, without augmentation: an epoch sees each image once, as it is."""

_base_ = "acfpn_cbam_r101.py"

train_dataloader = dict(dataset=dict(times=1, dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline)))
