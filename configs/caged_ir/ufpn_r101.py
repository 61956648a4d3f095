"""Figure 9: U-FPN in place of the FPN."""

_base_ = "fpn_r101.py"

model = dict(backbone=dict(out_stem=True), neck=dict(type="UFPN", in_channels=[64, 256, 512, 1024, 2048]))
