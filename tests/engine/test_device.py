"""Machines with other hardware, with stand-ins for what torch and the driver answer."""

import subprocess
from types import SimpleNamespace

import pytest
import torch

from mmhen.engine import device, distributed, nvidia
from mmhen.engine.device import announce_device, choose_device

CARD = "GeForce GTX 1080"
PAGE = "pytorch.org/get-started"
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def no_card(monkeypatch, tmp_path):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(nvidia, "shutil", SimpleNamespace(which=lambda _: None))
    monkeypatch.setattr(nvidia, "_PCI_DEVICES", tmp_path)


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(nvidia, "shutil", SimpleNamespace(which=lambda name: name))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=f"{CARD}\r\n".encode()))


def announced(capsys, asked=None):
    announce_device(choose_device(asked), asked)
    return capsys.readouterr().err


def test_train_names_its_device_and_the_card_that_it_cannot_use(mmhen, cages, tmp_path, monkeypatch):
    monkeypatch.setattr(nvidia, "_name_from_driver", lambda: CARD)
    monkeypatch.setattr("mmhen.engine.training._train", stop)
    outcome = mmhen("train", "--data", cages, "--work-dir", tmp_path / "run", "--weights", "none")
    assert all(part in outcome.err for part in (device.describe_device("cpu"), CARD, PAGE))


def stop(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("cuda", [None, "13.0"])
def test_a_card_that_torch_cannot_use_comes_with_the_remedy(driver, cuda, monkeypatch, capsys, refused):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    said = announced(capsys)
    assert all(part in said for part in (CARD, PAGE, cuda or torch.__version__))
    with refused("unavailable", option="device", naming=PAGE):
        choose_device("cuda")


def test_whoever_asks_for_the_cpu_gets_no_advice(driver, monkeypatch, capsys):
    assert CARD not in announced(capsys, "cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert CARD not in announced(capsys)


@pytest.mark.parametrize(("kind", "is_card"), [("0x030200", True), ("0x060400", False)])
def test_linux_lists_a_card_without_a_driver(tmp_path, kind, is_card):
    assert nvidia.explain_unusable_card() is None
    (tmp_path / "slot").mkdir()
    (tmp_path / "slot/vendor").write_text("0x10de\n")
    (tmp_path / "slot/class").write_text(f"{kind}\n")
    assert bool(nvidia.explain_unusable_card()) == is_card


@pytest.mark.parametrize(
    ("card", "built", "expected"),
    [
        ((6, 1), "sm_75 sm_80 sm_120 compute_120", "cpu"),
        ((6, 1), "sm_50 sm_60 sm_90a", "cuda"),
        ((12, 0), "sm_50 sm_60 sm_90a", "cpu"),
        ((13, 0), "sm_75 sm_120 compute_120", "cuda"),
        ((9, 4), "gfx90a gfx942", "cuda"),
    ],
)
def test_a_card_that_torch_has_no_code_for_is_not_chosen(monkeypatch, capsys, card, built, expected):
    answers = {"is_available": True, "device_count": 1, "get_device_name": CARD}
    for name, answer in (answers | {"get_device_capability": card, "get_arch_list": built.split()}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert choose_device(None).type == expected
    said = announced(capsys)
    assert CARD in said
    assert (PAGE in said) == (expected == "cpu")


def test_a_macs_gpu_is_used_only_on_request_and_with_a_warning(monkeypatch, capsys, refused):
    with refused("unavailable", option="device"):
        choose_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    device._warn_of_mps.cache_clear()
    assert choose_device(None) == CPU
    assert capsys.readouterr().err == ""
    assert choose_device("mps").type == "mps"
    assert "mps" in capsys.readouterr().err
    with refused("conflict", option="device"), distributed.process_group("pytorch", "mps"):
        pass
