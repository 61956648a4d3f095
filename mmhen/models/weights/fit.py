"""Matching a file's tensors to a detector's, by name and shape."""

import re
from collections.abc import Iterable, Mapping

from torch import Tensor, nn

from mmhen.errors import InputError, option_name

_BACKBONE = "backbone."
_BLOCK = re.compile(r"layer\d+\.\d+(?=\.)")
_RESNET_OWN = re.compile(r"(layer\d+\.\d+\.)?(conv\d|[bg]n\d|(downsample|stem)\.\d)\.\w+")


def match_backbone(backbone: nn.Module, state: Mapping[str, Tensor], source: str) -> dict[str, Tensor]:
    """The tensors to load, under the detector's names. Only plugins and extra blocks may go without."""
    if any(name.startswith(_BACKBONE) for name in state):
        state = {name.removeprefix(_BACKBONE): state[name] for name in state if name.startswith(_BACKBONE)}
    offered = {_flattened(name): tensor for name, tensor in state.items()}
    own = backbone.state_dict()
    matched = {name: offered[_flattened(name)] for name in own if _flattened(name) in offered}

    def mismatch(reason: str) -> InputError:
        return InputError(
            f"does not fit this config's backbone ({reason}). Pass {option_name('weights')} with weights "
            "for the same backbone, or choose the config that these weights belong to.",
            code="mismatch",
            where=source,
            option="weights",
        )

    for name, tensor in matched.items():
        if tensor.shape != own[name].shape:
            raise mismatch(f"its {name} has the shape {tuple(tensor.shape)}, not {tuple(own[name].shape)}")
    offered_blocks = resnet_blocks(state)
    own_blocks = resnet_blocks(own)
    for name in own:
        if name not in matched and _is_needed(name, offered_blocks):
            raise mismatch(f"it has no {name.removeprefix('body.')}")
    if not matched:
        raise mismatch("they have no tensor in common")
    if own_blocks and len(offered_blocks) > len(own_blocks):
        raise mismatch(
            f"it has {len(offered_blocks)} residual blocks, but the backbone has only {len(own_blocks)}"
        )
    return {_BACKBONE + name: tensor for name, tensor in matched.items()}


def match_heads(model: nn.Module, state: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors of the neck and heads that fit, and the layers that have another size."""
    own = model.state_dict()
    shared = [name for name in own if name in state and not name.startswith(_BACKBONE)]
    resized = sorted({_layer(name) for name in shared if state[name].shape != own[name].shape})
    return {name: state[name] for name in shared if _layer(name) not in resized}, resized


def resnet_blocks(names: Iterable[str]) -> set[str]:
    """The residual blocks, such as layer3.5, that these tensors of a ResNet belong to."""
    return {block[0] for name in names if (block := _BLOCK.match(name))}


def _layer(name: str) -> str:
    return name.rpartition(".")[0]


def _flattened(name: str) -> str:
    # timm's feature extractors rename stages.0 to stages_0.
    return name.removeprefix("body.").replace(".", "_")


def _is_needed(name: str, offered_blocks: set[str]) -> bool:
    if name.endswith("num_batches_tracked"):
        return False
    block = _BLOCK.match(name)
    if block and block[0] not in offered_blocks and not block[0].endswith(".0"):
        return False
    return name.startswith("body.") or bool(_RESNET_OWN.fullmatch(name))
