"""The pretrained network with which a classifier of behaviour describes its pictures."""

import io
import warnings

import timm
import torch
from safetensors.torch import load_file

from mmhen.engine.export import OPSET
from mmhen.errors import InputError
from mmhen.models.weights.source import fetch_backbone_weights

_MIDDLE_BLOCKS = 3
"""After this many, the feature map has a sixteenth of the picture's side."""


class _FeatureMaps(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        parts = dict(network.named_children())
        blocks = list(parts["blocks"].children())
        self.lower = torch.nn.Sequential(parts["conv_stem"], parts["bn1"], *blocks[:_MIDDLE_BLOCKS])
        self.upper = torch.nn.Sequential(*blocks[_MIDDLE_BLOCKS:])
        self.mean = torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN)[:, None, None]
        self.sd = torch.tensor(timm.data.IMAGENET_DEFAULT_STD)[:, None, None]

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        middle = self.lower((image - self.mean) / self.sd)
        return middle, self.upper(middle)


def export_clip_network(name: str) -> bytes:
    """`name` is a MobileNet of timm on the Hugging Face hub. The graph's input is `image`."""
    try:
        weights = fetch_backbone_weights(name)
    except InputError as error:
        cause = (
            "cannot be downloaded. Check the connection, or copy the folder .cache/huggingface from a "
            "computer on which mmhen has taught behaviours."
        )
        raise InputError(cause, code="unavailable", where=name) from error
    network = timm.create_model(name.partition("/")[2])
    network.load_state_dict(load_file(weights))
    buffer = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _FeatureMaps(network).eval(),
            (torch.zeros(1, 3, 96, 96),),
            buffer,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["middle", "top"],
            dynamic_axes={"image": {0: "pictures", 2: "height", 3: "width"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return buffer.getvalue()
