"""What only GPUs and several machines bring about, with stand-ins for the calls that need them."""

from contextlib import suppress

import pytest
import torch

from mmhen.engine import distributed

SRUN = {"SLURM_PROCID": "0", "SLURM_STEP_ID": "0", "SLURM_STEP_TASKS_PER_NODE": "4(x12),3"}


@pytest.fixture
def calls(monkeypatch):
    """A machine with four GPUs. Lists what is done to its process group."""
    calls = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(distributed.dist, "init_dist", lambda *_, **__: calls.append("join"))
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: calls.append("leave"))
    for name, value in SRUN.items():
        monkeypatch.setenv(name, value)
    return calls


@pytest.mark.parametrize(("failure", "expected"), [(None, ["join", "leave"]), (MemoryError, ["join"])])
def test_a_process_that_fails_alone_does_not_wait_for_the_others(calls, failure, expected):
    with suppress(MemoryError), distributed.process_group("slurm", "cuda"):
        if failure:
            raise failure
    assert calls == expected


def test_a_batch_script_without_srun_is_refused(calls, monkeypatch, refused):
    monkeypatch.delenv("SLURM_STEP_ID")
    with (
        refused("unavailable", option="launcher", naming="SLURM_STEP_ID"),
        distributed.process_group("slurm", "cuda"),
    ):
        pass


def test_more_tasks_than_gpus_on_any_machine_are_refused(calls, monkeypatch, refused):
    monkeypatch.setenv("SLURM_STEP_TASKS_PER_NODE", "1,7")
    with (
        refused("mismatch", option="launcher", naming=7),
        distributed.process_group("slurm", "cuda"),
    ):
        pass
