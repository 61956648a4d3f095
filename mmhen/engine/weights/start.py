"""Starting a detector from pretrained weights, and deciding what trains."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from mmhen.errors import InputError, option_name
from mmhen.models.weights.file import read_state
from mmhen.models.weights.fit import match_backbone, match_heads, resnet_blocks
from mmhen.models.weights.source import WeightsSource, pretrained_name, resolve_weights


@dataclass(frozen=True)
class WeightsUsed:
    """Plain data: `WeightsUsed(**asdict(used))` survives JSON.

    `thawed` names the parts of the backbone that began random, and so train whatever the config freezes.
    It is a key of run.json.
    """

    source: str
    substituted: bool = False
    note: str = ""
    thawed: list[str] = field(default_factory=list)


def start_from_weights(
    model: Any, config: Mapping[str, Any], weights: str | None = None, substitute: bool = False
) -> WeightsUsed:
    """Initialise a freshly built detector, load `weights` or else the config's, and set what trains.

    Call it before the optimiser is built, and give MMEngine's runner no `load_from`.
    """
    found = resolve_weights(config, weights, substitute)
    tensors, notes = _matching_tensors(model, found)
    _initialise(model)
    own = model.state_dict()
    for name, tensor in tensors.items():
        own[name].copy_(tensor)

    loaded_blocks = resnet_blocks(name.removeprefix("backbone.") for name in tensors)
    fresh_blocks = sorted(resnet_blocks(model.backbone.state_dict()) - loaded_blocks)
    for name in fresh_blocks:
        _start_as_identity(model.backbone.get_submodule(name))
    if loaded_blocks and fresh_blocks:
        notes.append(f"{len(fresh_blocks)} extra blocks begin as the identity")

    unloaded = list(_unloaded_parts(model.backbone, "backbone", tensors))
    used = WeightsUsed(
        found.source, found.substituted, "; ".join(filter(None, [found.note, *notes])), unloaded
    )
    unfreeze(model, used)
    return used


def unfreeze(model: Any, used: WeightsUsed) -> None:
    """Let what began random train, its batch statistics too. A resumed run calls this again."""
    backbone = model.backbone
    # A backbone freezes itself anew each time that train() is called.
    names = [name.removeprefix("backbone").removeprefix(".") for name in used.thawed]
    backbone.train = partial(_train_unfrozen, backbone, names)
    backbone.train(backbone.training)


def _train_unfrozen(backbone: nn.Module, names: list[str], mode: bool = True) -> nn.Module:
    type(backbone).train(backbone, mode)
    modules = dict(backbone.named_modules()) if names else {}
    for name in names:
        if name in modules:
            modules[name].requires_grad_(True)
            for module in modules[name].modules():
                module.training = mode
        else:
            backbone.get_parameter(name).requires_grad_(True)
    return backbone


def _matching_tensors(model: Any, found: WeightsSource) -> tuple[dict[str, torch.Tensor], list[str]]:
    if found.path is None:
        return {}, ["the weights are random, so every layer is trained"]
    state = read_state(found.path)
    tensors = match_backbone(model.backbone, state, found.source)
    notes = []
    offered = resnet_blocks(name.removeprefix("backbone.") for name in state)
    if unused := offered - resnet_blocks(name.removeprefix("backbone.") for name in tensors):
        notes.append(f"{len(unused)} of its blocks have no place in their stage")
    if not found.backbone_only:
        heads, resized = match_heads(model, state)
        tensors |= heads
        if resized:
            notes.append(f"{len(resized)} layers of another size start from random weights")
    return tensors, notes


def _initialise(model: Any) -> None:
    """MMEngine would download and unpickle whatever an `init_cfg` names, so it sees none of those."""
    for name, module in model.named_modules():
        init_cfg = getattr(module, "init_cfg", None)
        if not pretrained_name(init_cfg):
            continue
        if name not in ("", "backbone"):
            raise InputError(
                "only the backbone can name weights of its own. "
                f"Remove it, and pass the whole detector with {option_name('weights')}.",
                code="unsupported",
                where=f"model.{name}.init_cfg",
            )
        entries = init_cfg if isinstance(init_cfg, list | tuple) else [init_cfg]
        module.init_cfg = [entry for entry in entries if not pretrained_name(entry)] or None
    model.init_weights()


def _start_as_identity(block: Any) -> None:
    """With its last scale at zero, a residual branch adds nothing, yet that scale has a gradient."""
    for convolution in block.children():
        if isinstance(convolution, nn.Conv2d):
            nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
    last_norm = block.norm3 if hasattr(block, "conv3") else block.norm2
    nn.init.zeros_(last_norm.weight)
    nn.init.zeros_(last_norm.bias)


def _unloaded_parts(module: nn.Module, name: str, loaded: Mapping[str, torch.Tensor]) -> Iterator[str]:
    """The largest parts of `module` in which no parameter was loaded."""
    parameters = [parameter for parameter, _ in module.named_parameters(name)]
    if not any(parameter in loaded for parameter in parameters):
        yield from [name] if parameters else []
        return
    yield from (own for own, _ in module.named_parameters(name, recurse=False) if own not in loaded)
    for child_name, child in module.named_children():
        yield from _unloaded_parts(child, f"{name}.{child_name}", loaded)
