"""Writing and reading MOT text, beside `pandas` on the whole table: CPU time, and the most memory held.

    python tools/benchmarks/benchmark_mot.py [--frames 288000] [--birds 30]

The default is a 16-hour day at 5 fps. Ours runs first, so that its peak of memory is its own. Linux only.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.io.mot.text import MotFile, write_mot


@contextmanager
def measured(name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name:28}{time.process_time() - start:7.1f} s{peak:7.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=288_000)
    parser.add_argument("--birds", type=int, default=30)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    ids = np.arange(1, arguments.birds + 1)
    corners = np.tile(rng.uniform(0, 1000, (arguments.birds, 2)), 2) + np.array([0, 0, 91.3, 72.6])
    scores = rng.random(arguments.birds)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tracks.txt")
        with measured("write_mot"), write_mot(path) as writer:
            for frame in range(arguments.frames):
                writer.add(frame + 1, ids, corners + frame % 97, scores, ids % 2)
        with measured("MotFile, every frame"):
            rows = sum(len(block.ids) for block in MotFile(path, fps=5).frames())
        with measured("pandas.read_csv"):
            assert len(pd.read_csv(path, header=None)) == rows
    print(f"{rows:,} rows")


if __name__ == "__main__":
    main()
