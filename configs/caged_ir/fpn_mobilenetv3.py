"""Table 3, row 3: MobileNet, which we assume to be V3-Large."""

_base_ = "fpn_r101.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="TimmBackbone",
        model_name="mobilenetv3_large_100",
        out_indices=(1, 2, 3, 4),
        frozen_stages=1,
        norm_eval=True,
        out_norm=True,
        init_cfg=dict(type="Pretrained", checkpoint="timm/mobilenetv3_large_100.ra_in1k"),
    ),
    neck=dict(in_channels=[24, 40, 112, 960]),
)
