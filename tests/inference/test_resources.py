from types import SimpleNamespace

import pytest

from mmhen.inference import resources


@pytest.mark.parametrize(
    ("quota", "gigabytes", "workers"),
    [(None, 64, 16), ("max 100000", 64, 16), ("250000 100000", 64, 3), (None, 4, 3), (None, 1, 1)],
)
def test_every_core_gets_a_worker_as_far_as_quota_and_memory_go(
    tmp_path, monkeypatch, quota, gigabytes, workers
):
    monkeypatch.setattr(resources, "CPU_QUOTA", tmp_path / "cpu.max")
    if quota:
        resources.CPU_QUOTA.write_text(quota)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(32), raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=gigabytes * 10**9))
    assert resources.affordable_workers(resources.usable_cores()) == workers
