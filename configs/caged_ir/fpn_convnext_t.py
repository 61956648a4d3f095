"""Table 3, row 4: ConvNeXt, which we assume to be Tiny."""

_base_ = "fpn_r101.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="TimmBackbone",
        model_name="convnext_tiny",
        out_indices=(0, 1, 2, 3),
        frozen_stages=1,
        norm_eval=True,
        out_norm=True,
        init_cfg=dict(type="Pretrained", checkpoint="timm/convnext_tiny.in12k_ft_in1k"),
    ),
    neck=dict(in_channels=[96, 192, 384, 768]),
)
