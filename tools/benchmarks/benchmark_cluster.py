"""What an hour of footage costs in `mmhen analyze`, and what a Dask cluster of this machine's cores gains.

python tools/benchmarks/benchmark_cluster.py MODEL.onnx FOLDER_OF_VIDEOS [SAMPLE_FPS]

Linux only, since it pins each process to one core.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import psutil
from distributed import Client, LocalCluster

from mmhen.io.digest import file_digest
from mmhen.io.files import visible_files
from mmhen.workflows.analyze import analyze


def pin_to_core(core: int) -> None:
    for thread in psutil.Process().threads():
        os.sched_setaffinity(thread.id, {core})


def result_digests(folder: Path) -> list[str]:
    return [file_digest(path) for path in visible_files(folder) if path.suffix != ".npz"]


def main(model: str, footage: str, sample_fps: str = "5") -> None:
    cores = sorted(os.sched_getaffinity(0))
    seconds = {}
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=len(cores), threads_per_worker=1, **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
        tempfile.TemporaryDirectory() as scratch,
    ):
        for worker, core in zip(client.nthreads(), cores, strict=True):
            client.run(pin_to_core, core, workers=[worker])
        pin_to_core(cores[0])
        for name, scheduler in ("one core", None), ("cluster", cluster.scheduler_address):
            start = time.perf_counter()
            done = analyze(
                model,
                footage,
                Path(scratch, name),
                birds=30,
                sample_fps=float(sample_fps),
                scheduler=scheduler,
            )
            seconds[name] = time.perf_counter() - start
        # Where the chunks of saved detections end depends on the speed, so they are not compared.
        serial, distributed = (result_digests(Path(scratch, name)) for name in seconds)
        peak = max(client.run(lambda: psutil.Process().memory_info().rss).values())
    footage_s = done.budget.groupby("recording")["observed_s"].first().sum()
    print(f"{footage_s:.0f} s of footage. The cluster's files equal the others: {serial == distributed}")
    print(f"One core: {seconds['one core'] / footage_s:.3f} core-hours an hour of footage")
    print(f"{len(cores)} workers: {seconds['one core'] / seconds['cluster']:.2f} times as fast")
    print(f"A worker holds {peak / 10**6:.0f} MB afterwards")


if __name__ == "__main__":
    main(*sys.argv[1:])
