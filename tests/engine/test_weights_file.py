from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.logging import MessageHub

from mmhen.engine.weights_file import read_state, read_tensors
from mmhen.errors import InputError


@pytest.mark.parametrize("zipped", [True, False])
def test_an_mmdetection_checkpoint_loads_with_its_training_log(tmp_path, zipped):
    hub = MessageHub("training log")
    hub.update_scalar("train/loss", 0.5)
    meta = {"score": np.float64(0.4), "torch": torch.__version__, "palette": np.arange(3)}
    content = {"state_dict": {"module.w": torch.ones(2)}, "meta": meta, "message_hub": hub.state_dict()}
    torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    assert read_state(tmp_path / "a.pth")["w"].tolist() == [1, 1]


def test_a_checkpoint_that_would_run_code_is_refused_and_does_not_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": {"w": torch.ones(2)}, "meta": Touches()}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="would run code"):
        read_tensors(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
@pytest.mark.parametrize("length", [0, 10, 700])
def test_a_cut_file_is_called_damaged(tmp_path, suffix, length):
    torch.save({"w": torch.ones(200)}, tmp_path / "whole")
    path = tmp_path / f"cut{suffix}"
    path.write_bytes((tmp_path / "whole").read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        read_tensors(path)
