import os
from pathlib import Path
from typing import NamedTuple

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


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def mmhen(capsys):
    """Run the command line in this process: `mmhen("convert", path, "--to", "coco")`."""
    from mmhen.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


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

    options = {"train_cfg.max_iters": 160, "train_cfg.val_interval": 160}
    return train("lite_acfpn_cbam", cages, kept / "run", resume=True, cfg_options=options).folder
