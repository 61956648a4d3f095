"""The default model with both of the caged-chicken paper's modules."""

_base_ = "lite_acfpn.py"

model = dict(backbone=dict(plugins=[dict(cfg=dict(type="CBAM"), stages=(False, True, True))]))
