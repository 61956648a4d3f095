"""Table 4: ImageNet weights in the backbone; the FPN and the heads start at random."""

_base_ = "r101.py"

load_from = None
