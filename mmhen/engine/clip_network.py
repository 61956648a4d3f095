"""The pretrained network with which a classifier of behaviour describes its pictures."""

import io
import warnings

import timm
import torch
from safetensors.torch import load_file
from torch.nn import functional

from mmhen.engine.export import OPSET
from mmhen.errors import InputError
from mmhen.models.weights.source import fetch_backbone_weights

_MIDDLE_BLOCKS = 3
"""After this many, the feature map has a sixteenth of the picture's side."""
_BLUR_PX = 6.7
_BLUR_REACH = 18
_FAINTEST = 0.03


class _FeatureMaps(torch.nn.Module):
    """With `detail`, the top map is the peak of each feature that this second network finds."""

    def __init__(self, network: torch.nn.Module, detail: torch.nn.Module | None) -> None:
        super().__init__()
        self.detail = detail
        parts = dict(network.named_children())
        blocks = list(parts["blocks"].children())
        self.lower = torch.nn.Sequential(parts["conv_stem"], parts["bn1"], *blocks[:_MIDDLE_BLOCKS])
        self.upper = torch.nn.Sequential(*blocks[_MIDDLE_BLOCKS:])
        self.mean = torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN)[:, None, None]
        self.sd = torch.tensor(timm.data.IMAGENET_DEFAULT_STD)[:, None, None]

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        middle = self.lower((image - self.mean) / self.sd)
        if self.detail is None:
            return middle, self.upper(middle)
        top = self.detail((_even_contrast(image) - self.mean) / self.sd)[-1]
        return middle, top.amax((2, 3), keepdim=True)


def _even_contrast(image: torch.Tensor) -> torch.Tensor:
    """Brings out faint detail, such as white feet against a white body."""
    bell = torch.exp(-((torch.arange(-_BLUR_REACH, _BLUR_REACH + 1) / _BLUR_PX) ** 2) / 2)
    kernel = (bell / bell.sum()).expand(3, 1, 1, -1)

    def blurred(pixels: torch.Tensor) -> torch.Tensor:
        padded = functional.pad(pixels, (_BLUR_REACH,) * 4, "reflect")
        across = functional.conv2d(padded, kernel, groups=3)
        return functional.conv2d(across, kernel.transpose(2, 3), groups=3)

    detail = image - blurred(image)
    detail = detail / torch.sqrt(blurred(detail * detail) + _FAINTEST**2)
    return (0.3 + 0.4 * image + 0.22 * detail).clamp(0, 1)


def _load(name: str, features_only: bool = False) -> torch.nn.Module:
    try:
        weights = fetch_backbone_weights(name)
    except InputError as error:
        cause = (
            "cannot be downloaded. Check the connection, or copy the folder .cache/huggingface from a "
            "computer on which mmhen has taught behaviours."
        )
        raise InputError(cause, code="unavailable", where=name) from error
    network = timm.create_model(name.partition("/")[2], features_only=features_only)
    tensors = load_file(weights)
    network.load_state_dict({key: tensors[key] for key in network.state_dict()})
    return network


def export_clip_network(name: str, detail: str | None = None) -> bytes:
    """The names are of timm's MobileNets on the Hugging Face hub. The graph's input is `image`."""
    buffer = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _FeatureMaps(_load(name), _load(detail, features_only=True) if detail else None).eval(),
            (torch.zeros(1, 3, 96, 96),),
            buffer,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["middle", "top"],
            dynamic_axes={"image": {0: "pictures", 2: "height", 3: "width"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return buffer.getvalue()
