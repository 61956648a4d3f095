"""MMDetection's ResNet, with any number of blocks a stage and with CBAM that always trains."""

from collections.abc import Sequence
from typing import Any

from mmdet.models import backbones
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck
from mmdet.registry import MODELS
from torch import Tensor

from mmhen.errors import InputError
from mmhen.models.cbam import CBAM


# It takes the name of MMDetection's class, so that configs which know nothing of it can use CBAM safely.
# Without CBAM and the two options below, the two are the same network.
@MODELS.register_module(force=True)
class ResNet(backbones.ResNet):
    """`stage_blocks` sets the blocks in each stage. A depth that MMDetection lacks has bottlenecks.

    With `out_stem`, the stride-2 map comes before the stages' outputs.
    """

    def __init__(
        self, depth: int, stage_blocks: Sequence[int] | None = None, out_stem: bool = False, **options: Any
    ) -> None:
        block, usual_blocks = backbones.ResNet.arch_settings.get(depth, (Bottleneck, None))
        blocks = stage_blocks or usual_blocks
        if blocks is None:
            raise InputError(
                f"there is no ResNet-{depth}. Choose 18, 34, 50, 101 or 152, "
                "or give the blocks of each stage in model.backbone.stage_blocks.",
                code="invalid_value",
                where="model.backbone.depth",
            )
        if block is BasicBlock and options.get("plugins") is not None:
            raise InputError(
                f"the blocks of ResNet-{depth} (BasicBlock) cannot take a plugin. Use depth 50 or more, or "
                f'TimmBackbone with model_name="resnet{depth}", where plugins follow each stage.',
                code="conflict",
                where="model.backbone.plugins",
            )
        self.arch_settings = {depth: (block, tuple(blocks))}
        super().__init__(depth, **options)
        self.out_stem = out_stem

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        if not self.out_stem:
            return super().forward(x)
        stem: list[Tensor] = []
        with self.maxpool.register_forward_pre_hook(lambda _, inputs: stem.extend(inputs)):
            stages = super().forward(x)
        return (*stem, *stages)

    def _freeze_stages(self) -> None:
        super()._freeze_stages()
        # No pretrained backbone holds these gates, so frozen ones would stay untrained for good.
        for module in self.modules():
            if isinstance(module, CBAM):
                module.requires_grad_(True)
