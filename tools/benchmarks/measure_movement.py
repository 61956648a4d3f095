"""The distance that `mmhen analyze` finds in simulated walks, beside the truth and a plain sum of steps.

python tools/benchmarks/measure_movement.py [--seed 100]

Hens walk in a pen of 4 m by 3 m, seen by a slanted camera. Their boxes go in as MOT text, with the pen's four
corners as the floor. The settings were chosen on seeds below 100.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.recordings.floor.plane import Lens, Plane
from mmhen.simulate.walks import FRAME, Camera, Faults, Walks, plan_walks, write_detections
from mmhen.workflows.analyze import analyze

RATES = (2, 5, 25)
HENS = 20
LOW_CAMERA = Camera(height_m=1.8, back_m=4.5, focal_px=1000)


def measure(
    walks: Walks, camera: Camera, fps: float, faults: Faults, retrack: bool
) -> tuple[pd.Series, float]:
    """The row of recordings.csv, and the metres per hen and hour from the plain sum of each id's steps."""
    with tempfile.TemporaryDirectory() as scratch:
        boxes = Path(scratch, "boxes.txt")
        floor = Path(scratch, "corners.csv")
        write_detections(boxes, walks, camera, fps, faults)
        corners = camera.corners()
        np.savetxt(floor, corners, "%.0f", ",", header="x_px,y_px,x_m,y_m", comments="")
        options = {"fps": fps, "birds": walks.headings.shape[1], "classes": ["hen"], "retrack": retrack}
        done = analyze(detections=boxes, floor=floor, out=Path(scratch, "out"), report=False, **options)
        rows = pd.read_csv(boxes, header=None, usecols=range(6))
        centres = rows[[2, 3]].to_numpy() + rows[[4, 5]].to_numpy() / 2
        places = Plane.fit(corners[:, :2], corners[:, 2:], Lens(FRAME)).to_metres(centres)
        steps = pd.DataFrame(places).groupby(rows[1]).diff()
        return done.recordings.iloc[0], np.hypot(steps[0], steps[1]).sum() / len(rows) * fps * 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=100)
    seed = parser.parse_args().seed
    usual = plan_walks(seed, HENS, 240)
    still = plan_walks(seed, 6, 600, mean_rest_s=1e9)
    cases = {
        "usual": (usual, Camera(), Faults(), False),
        "ids from mmhen's tracker": (usual, Camera(), Faults(), True),
        "low camera": (usual, LOW_CAMERA, Faults(), False),
        "twice the jitter": (usual, Camera(), Faults(jitter=0.06), False),
        "hardly any rest": (plan_walks(seed, HENS, 120, mean_rest_s=0.5), Camera(), Faults(), False),
        "two swaps a minute": (usual, Camera(), Faults(swaps_per_min=2), False),
        "a new id every 5 s": (usual, Camera(), Faults(breaks_per_min=12), False),
        "30% out of sight": (usual, Camera(), Faults(hidden=0.3), False),
        "still": (still, Camera(), Faults(), False),
        "still, twice the jitter": (still, LOW_CAMERA, Faults(jitter=0.06), False),
        "still, a swap a minute": (still, Camera(), Faults(swaps_per_min=1), False),
    }
    rates = " | ".join(f"{fps} fps" for fps in RATES)
    print(f"| Case | True m/h | {rates} | Plain sum, 5 fps | Moving, true | Found |")
    for name, (walks, camera, faults, retrack) in cases.items():
        truth = walks.speeds.mean() * 3600
        found = {fps: measure(walks, camera, fps, faults, retrack) for fps in RATES}
        metres = [*(row["metres_per_hen_per_hour"] for row, _ in found.values()), found[5][1]]
        cells = [f"{value / truth - 1:+.1%}" if truth else f"{value:.2f}" for value in metres]
        moving = [row["moving_share"] for row, _ in found.values()]
        shares = f"{(walks.speeds > 0).mean():.1%} | {min(moving):.1%} to {max(moving):.1%}"
        print(f"| {name} | {truth:.0f} | {' | '.join(cells)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
