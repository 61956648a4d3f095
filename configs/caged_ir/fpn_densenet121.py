"""Table 3, row 2: DenseNet-121."""

_base_ = "fpn_r101.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="TimmBackbone",
        model_name="densenet121",
        out_indices=(1, 2, 3, 4),
        frozen_stages=1,
        norm_eval=True,
        out_norm=True,
        init_cfg=dict(type="Pretrained", checkpoint="timm/densenet121.ra_in1k"),
    ),
    neck=dict(in_channels=[256, 512, 1024, 1024]),
)
