import os
import socket
import time
from pathlib import Path

import pytest
from distributed import LocalCluster

from mmhen.errors import InputError
from mmhen.jobs import cluster as module
from mmhen.jobs.cluster import check_scheduler, map_jobs
from mmhen.progress import collect_notices, notice


@pytest.fixture
def read():
    # Made in a function, so that it is sent whole to workers that cannot import the tests.
    def read(name):
        if name == "poison":
            os._exit(1)
        if not Path(name).exists():
            raise InputError(f"{name}: is missing.", "Put it back.")
        notice(f"read {name}")
        return Path(name).read_text()

    return read


def test_workers_give_what_one_process_gives_and_say_the_same(cluster, read, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "ac":
        Path(name).write_text(name * 2)
    for scheduler in None, cluster.address:
        first, lost, last = map_jobs(read, "abc", scheduler, tmp_path, str)
        assert (first, last) == (("a", "aa"), ("c", "cc"))
        assert lost[1].problems == ("b: is missing.", "Put it back.")
        assert "read a\nread c\n" in capsys.readouterr().err


def test_the_notices_of_workers_are_collected(cluster, tmp_path):
    with collect_notices() as notices:
        list(map_jobs(notice, ["pen.mp4 is damaged."], cluster.address, tmp_path, str))
    assert notices == ["pen.mp4 is damaged."]


def test_a_job_that_kills_every_worker_is_named_and_those_beside_it_are_done(read, tmp_path, capsys):
    (tmp_path / "a").write_text("aa")
    local = LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")

    def slowly(name):
        time.sleep(0.2)  # so that the worker has been handed both when it dies
        return read(name)

    with local:
        check_scheduler(local.scheduler_address)
        assert "--nthreads 1" in capsys.readouterr().err
        # Otherwise Dask would try it on four workers in turn.
        local.scheduler.allowed_failures = 0
        jobs = ["poison", str(tmp_path / "a")]
        (_, lost), (_, done) = map_jobs(slowly, jobs, local.scheduler_address, tmp_path, str)
    assert (lost.code, lost.problems[0].path, done) == ("failed", "poison", "aa")


def test_a_cluster_that_stops_is_one_line(refused, read, tmp_path, monkeypatch):
    local = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    # The line that there is no worker is the moment to stop.
    monkeypatch.setattr(module, "status", lambda _: local.close())
    with refused("unavailable", option="scheduler"):
        list(map_jobs(read, "a", local.scheduler_address, tmp_path, str))


def test_a_folder_that_the_workers_do_not_see_is_refused(refused, cluster, read, tmp_path):
    with refused("not_found", path=tmp_path / "elsewhere"):
        list(map_jobs(read, "a", cluster.address, tmp_path / "elsewhere", str))


def test_a_worker_with_another_release_is_refused(refused, cluster, read, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "__version__", "0.0")
    with refused("mismatch", naming="0.0"):
        list(map_jobs(read, "a", cluster.address, tmp_path, str))


def test_an_address_without_a_scheduler_is_refused(refused, monkeypatch):
    monkeypatch.setattr(module, "_CONNECT_S", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with refused("unavailable", option="scheduler"):
            check_scheduler(f"tcp://127.0.0.1:{ours.getsockname()[1]}")
