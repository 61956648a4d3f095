"""The paper's model, with both CBAM and AC-FPN: a row of Tables 2, 4 and 5."""

_base_ = "fpn_cbam_r101.py"

model = dict(neck=dict(type="ACFPN"))
