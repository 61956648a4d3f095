"""Table 4, row 3, and Figure 9: AC-FPN in place of the FPN."""

_base_ = "fpn_r101.py"

model = dict(neck=dict(type="ACFPN"))
