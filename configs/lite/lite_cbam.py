"""The default model with CBAM after each stage that the pyramid reads."""

_base_ = "lite.py"

model = dict(backbone=dict(plugins=[dict(cfg=dict(type="CBAM"), stages=(False, True, True))]))
