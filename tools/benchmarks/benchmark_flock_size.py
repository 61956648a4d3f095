"""The CPU time of `mmhen analyze` for each row of detections, with 500 and with 2,000 birds in a frame.

    python tools/benchmarks/benchmark_flock_size.py [--rows 400000]

The birds are simulated. They wander at the same density in both flocks, and one in thirty is missed.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np

from mmhen.io.mot.text import write_mot
from mmhen.workflows.analyze import analyze

FPS = 5
BIRD_PX = 40


def write_flock(path: Path, birds: int, frames: int) -> None:
    rng = np.random.default_rng(0)
    columns = math.ceil(math.sqrt(birds))
    places = 1.3 * BIRD_PX * (1 + np.column_stack(np.divmod(np.arange(birds), columns)))
    with write_mot(path) as rows:
        for frame in range(frames):
            places = np.abs(places + rng.normal(0, 1, places.shape))
            seen = places[rng.random(birds) > 1 / 30]
            boxes = np.hstack([seen, seen + BIRD_PX])
            rows.add(frame + 1, np.full(len(seen), -1), boxes, np.ones(len(seen)), np.zeros(len(seen), int))


def time_analysis(folder: Path, birds: int, frames: int) -> float:
    write_flock(detections := folder / f"flock{birds}x{frames}.txt", birds, frames)
    start_s = time.process_time()
    analyze(detections=detections, out=detections.with_suffix(""), fps=FPS, birds=birds, report=False)
    return time.process_time() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_analysis(folder, 10, 10)
        costs = {}
        for birds in 500, 2000:
            # The difference leaves out what does not grow with the rows, such as the density map's file.
            short, long = (time_analysis(folder, birds, count // birds) for count in (rows // 10, rows))
            costs[birds] = 1e6 * (long - short) / (0.9 * rows)
            print(f"{birds} birds a frame: {costs[birds]:.1f} µs of CPU a row")
    print(f"A row costs {costs[2000] / costs[500]:.2f} times as much in the larger flock.")


if __name__ == "__main__":
    main()
