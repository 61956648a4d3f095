import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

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
