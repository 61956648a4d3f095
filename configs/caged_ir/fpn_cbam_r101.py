"""Table 4, row 2: CBAM in every bottleneck, plain FPN."""

_base_ = "fpn_r101.py"

model = dict(backbone=dict(plugins=[dict(cfg=dict(type="CBAM"), position="after_conv3")]))
