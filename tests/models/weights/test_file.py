import io
import zipfile
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine import ConfigDict
from mmengine.logging import MessageHub
from safetensors.torch import save

from mmhen.errors import InputError
from mmhen.models.weights.file import read_state, read_tensors


@pytest.mark.parametrize("zipped", [True, False])
def test_an_mmdetection_checkpoint_loads_with_its_training_log(tmp_path, zipped):
    hub = MessageHub("training log")
    hub.update_scalar("train/loss", 0.5)
    meta = {"score": np.float64(0.4), "torch": torch.__version__, "palette": np.arange(3)}
    meta |= {"config": ConfigDict(a={"b": 1}), "options": Namespace(a=1), "milestones": Counter([8, 11])}
    content = {"state_dict": {"module.w": torch.ones(2)}, "meta": meta, "message_hub": hub.state_dict()}
    torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    assert read_state(tmp_path / "a.pth")["w"].tolist() == [1, 1]


def test_the_format_of_mmdetections_published_weights_gives_every_kind_of_tensor(tmp_path, refused):
    grid = torch.arange(24.0).reshape(2, 3, 4)
    state = torch.nn.BatchNorm2d(3).state_dict() | {"grid": grid, "view": grid.permute(2, 0, 1)[1:]}
    state |= {"half": grid.half(), "flags": grid > 7, "none": grid[:0], "learnt": torch.nn.Parameter(-grid)}
    for content in state, {"meta": {"epoch": 3}, "state_dict": state}:
        torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=False)
        torch.testing.assert_close(read_state(tmp_path / "a.pth"), state, rtol=0, atol=0)
    (tmp_path / "a.pth").write_bytes((tmp_path / "a.pth").read_bytes()[:-1])
    with refused("damaged", path=tmp_path / "a.pth"):
        read_state(tmp_path / "a.pth")


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def saved(content, zipped=True):
    torch.save(content, buffer := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    return buffer.getvalue()


def rezipped(content, change=lambda entry: entry, compression=zipfile.ZIP_STORED):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(".pkl") else old.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_that_would_run_code_is_refused_and_does_not_run(tmp_path, zipped, refused):
    for call in Calls(Path.touch, tmp_path / "ran"), Calls(bytearray, 10**6):
        (tmp_path / "a.pth").write_bytes(saved({"w": torch.ones(2), "meta": call}, zipped))
        with refused("unsupported", path=tmp_path / "a.pth"):
            read_tensors(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
@pytest.mark.parametrize("length", [0, 10, 700])
def test_a_cut_file_is_called_damaged(tmp_path, suffix, length, refused):
    torch.save({"w": torch.ones(200)}, tmp_path / "whole")
    path = tmp_path / f"cut{suffix}"
    path.write_bytes((tmp_path / "whole").read_bytes()[:length])
    with refused("damaged"):
        read_tensors(path)


def test_a_changed_byte_is_not_read_as_a_weight(tmp_path, refused):
    content = saved({"w": torch.full((9,), 7, dtype=torch.uint8)})
    (tmp_path / "a.pth").write_bytes(content.replace(b"\7" * 9, b"\7" * 8 + b"\6"))
    with refused("damaged"):
        read_tensors(tmp_path / "a.pth")


def test_a_small_file_cannot_ask_for_much(tmp_path, refused):
    loop = []
    loop.append(loop)
    files = {
        "compressed": rezipped(saved({"w": torch.zeros(10**6)}), compression=zipfile.ZIP_DEFLATED),
        "expanded": saved({"w": torch.zeros(1).expand(10**12)}),
        "repeated": saved({"a": reduce(lambda inner, _: [inner] * 200, range(9), 0)}),
        "nested": saved({"a": loop}),
    }
    for name, content in files.items():
        path = tmp_path / f"{name}.pth"
        path.write_bytes(content)
        with refused("too_large", path=path) as caught:
            read_tensors(path)
        # Running out of memory has the same code, but it has a cause.
        assert caught.value.__cause__ is None


@pytest.mark.parametrize("form", ["zip", "its pickle", "before torch 1.6", "safetensors"])
@settings(max_examples=100)
@given(edits=st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 3), st.binary(max_size=3)), max_size=3))
def test_a_mangled_file_gives_tensors_or_a_refusal(tmp_path_factory, form, edits):
    def mangled(content):
        for place, length, new in edits:
            place %= len(content)
            content = content[:place] + new + content[place + length :]
        return content

    state = {"a": torch.ones(2, 3), "b": torch.tensor(4)}
    whole = save(state) if form == "safetensors" else saved({"state_dict": state}, form != "before torch 1.6")
    path = tmp_path_factory.getbasetemp() / f"mangled.{'safetensors' if form == 'safetensors' else 'pth'}"
    path.write_bytes(rezipped(whole, mangled) if form == "its pickle" else mangled(whole))
    with suppress(*[InputError] if edits else []):
        assert all(torch.is_tensor(value) for value in read_state(path).values())
