import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from mmhen.engine import clip_network
from mmhen.inference.backends import open_session
from mmhen.teach.behaviours.network import NETWORK


def test_the_exported_network_gives_timms_own_feature_maps(tmp_path, monkeypatch):
    torch.manual_seed(0)
    network = timm.create_model(NETWORK.partition("/")[2]).eval()
    save_file(network.state_dict(), weights := tmp_path / "model.safetensors")
    monkeypatch.setattr(clip_network, "fetch_backbone_weights", lambda name: weights)
    session = open_session("openvino", clip_network.export_clip_network(NETWORK), 1, 1, "test")
    image = np.random.default_rng(0).random((2, 3, 64, 64), np.float32)
    mean, sd = (torch.tensor(network.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    with torch.no_grad():
        maps = network.forward_intermediates((torch.from_numpy(image) - mean) / sd, intermediates_only=True)
    for ours, theirs in zip(session({"image": image}), maps[-2:], strict=True):
        assert ours == pytest.approx(theirs.numpy(), abs=1e-3 * float(theirs.abs().max()))
