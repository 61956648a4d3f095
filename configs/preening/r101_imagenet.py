"""Table 4: ImageNet weights in the backbone. The FPN and the heads start from random weights."""

_base_ = "r101.py"

load_from = None
