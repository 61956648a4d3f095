"""Table 3: ResNet-1000 as the paper's Table 2 gives it. See the README for the memory it needs."""

_base_ = "r152.py"

model = dict(
    backbone=dict(
        depth=1000,
        stage_blocks=(248, 248, 247, 247),
        init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet152"),
    )
)
