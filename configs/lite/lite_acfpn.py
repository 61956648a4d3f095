"""The default model with a narrow AC-FPN."""

_base_ = "lite.py"

model = dict(neck=dict(type="ACFPN", mid_channels=64))
