import os
import runpy
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from hypothesis import settings

# Workers that each take every core slow one another to a crawl.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images, labels and video. It is not part of the project."""
    if not os.environ.get("MMHEN_TEST_DATA"):
        pytest.skip("MMHEN_TEST_DATA is not set")
    return Path(os.environ["MMHEN_TEST_DATA"])


@pytest.fixture(scope="session")
def cage():
    """Draws, films and labels simple scenes."""
    return runpy.run_path(str(Path(__file__).with_name("cage.py")))["Cage"]()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str
    problems: tuple = ()
    """What it exited with, if it ran in this process. Tests check these, and not the wording."""

    @property
    def codes(self):
        return [problem.code for problem in self.problems]


@pytest.fixture
def mmhen(capsys):
    """Run the command line in this process: `mmhen("convert", path, "--to", "coco")`."""
    from mmhen import cli

    print_problems, problems = cli.print_problems, []

    def record(found):
        problems.extend(found)
        print_problems(found)

    def run(*arguments):
        problems.clear()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(cli, "print_problems", record)
            cli.main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr(), tuple(problems))

    return run


@pytest.fixture(scope="session")
def refused():
    """`with refused("exists", path=out):` expects an InputError with such a problem.

    `naming` is a value from the test's own input, such as a class or a line number, that the text must hold.
    """
    from mmhen.errors import InputError

    @contextmanager
    def expect(code, *, naming=None, **fields):
        with pytest.raises(InputError) as caught:
            yield caught
        found = [vars(problem) for problem in caught.value.problems]
        assert any(
            problem.code == code
            and all(str(getattr(problem, name)) == str(value) for name, value in fields.items())
            and (naming is None or str(naming) in problem)
            for problem in caught.value.problems
        ), found

    return expect


@pytest.fixture
def mmhen_process():
    """Run the command line in a process of its own, on which a fault can be brought.

    It is killed as soon as `kill_when()` is true. No file can grow past `file_bytes`, which fails a write as
    a full disk does. `memory_bytes` caps what it can allocate.
    """

    def run(*arguments, kill_when=None, file_bytes=None, memory_bytes=None):
        limits = {"RLIMIT_FSIZE": file_bytes, "RLIMIT_DATA": memory_bytes}
        limits = {name: most for name, most in limits.items() if most is not None}
        if limits and sys.platform != "linux":
            pytest.skip("needs Linux's resource limits")
        lines = [
            f"import resource as r; r.setrlimit(r.{name}, ({most},) * 2)" for name, most in limits.items()
        ]
        program = "\n".join([*lines, "from mmhen.cli import main; main()"])
        command = [sys.executable, "-B", "-c", program, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            while True:
                try:
                    out, err = process.communicate(timeout=0.005 if kill_when else None)
                    return Outcome(process.returncode, out, err)
                except subprocess.TimeoutExpired:
                    if kill_when():
                        process.kill()

    return run


class Cluster(NamedTuple):
    address: str
    client: object

    def kill_a_busy_worker(self):
        """Wait until a worker has a job, and kill it without warning. Its nanny starts another."""
        for _ in range(6000):
            if busy := [worker for worker, jobs in self.client.processing().items() if jobs]:
                psutil.Process(self.client.run(os.getpid, workers=busy[:1])[busy[0]]).kill()
                return
            time.sleep(0.01)
        raise AssertionError("no worker got a job")


@pytest.fixture(scope="session")
def cluster():
    """A Dask cluster of two worker processes, which listens on loopback only."""
    import dask
    from distributed import Client, LocalCluster

    with (
        # Otherwise a worker is given up for good if it is down again 15 s after a test killed it.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield Cluster(local.scheduler_address, client)


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    """Where the slow fixtures lie. MMHEN_TEST_CACHE keeps them from one test run to the next."""
    if cache := os.environ.get("MMHEN_TEST_CACHE"):
        return Path(cache, os.environ.get("PYTEST_XDIST_WORKER", ""))
    return tmp_path_factory.mktemp("kept")


@pytest.fixture(scope="session")
def cages(kept):
    """A prepared data set of simulated cages."""
    from mmhen.workflows.simulate import simulate_cages

    folder = kept / "cages"
    return folder if folder.exists() else simulate_cages(folder, frames=(96, 8, 12), size=(160, 224))


@pytest.fixture(scope="session")
def trained_run(kept, cages):
    """The run folder of a narrow model with CBAM and AC-FPN, trained on `cages`."""
    from mmhen.workflows.train import train

    if (kept / "run" / "curves.png").exists():
        return kept / "run"
    options = {"train_cfg.max_iters": 160, "train_cfg.val_interval": 160}
    return train("lite_acfpn_cbam", cages, kept / "run", resume=True, cfg_options=options).folder


@pytest.fixture(scope="session")
def exported(trained_run, tmp_path_factory):
    """`trained_run` as an exported model, which may have any name."""
    from mmhen.workflows.export import export

    return export(trained_run, tmp_path_factory.mktemp("export") / "hens.model")


@pytest.fixture(scope="session")
def yard(tmp_path_factory):
    """Footage of birds in three behaviours, its analysis, and a classifier that has learnt from it."""
    return runpy.run_path(str(Path(__file__).with_name("yard.py")))["Yard"](tmp_path_factory.mktemp("yard"))
