"""The distance that `mmhen analyze` finds in simulated walks, beside the truth and a plain sum of steps.

python tools/benchmarks/measure_movement.py [--seed 100]
python tools/benchmarks/measure_movement.py --tracks FILE [--fps 25]

Hens walk in a pen of 4 m by 3 m, seen by a slanted camera. Their boxes go in as MOT text, with the pen's four
corners as the floor. The settings were chosen on seeds below 100.

Real tracks have no true distance. `--tracks` shows how their figures change with the sampling rate. It takes
MOT text with ids, or the pigeon boxes of benchmark_tracking.py.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_tracking import read_pigeons

from mmhen.io.mot.text import write_mot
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


def compare_rates(tracks: Path, fps: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if tracks.suffix == ".csv":
            frames = read_pigeons(tracks)
            with write_mot(tracks := Path(scratch, "pigeons.txt")) as text:
                for number, (_, boxes, birds) in enumerate(frames, 1):
                    text.add(number, birds + 1, boxes, np.ones(len(birds)), birds * 0)
        print("| fps | Body lengths per bird and hour | Plain sum | Moving |")
        for rate in RATES:
            out = Path(scratch, str(rate))
            options = {"fps": fps, "birds": 100, "classes": ["bird"], "sample_fps": rate}
            found = analyze(detections=tracks, out=out, report=False, **options).recordings.iloc[0]
            rows = pd.read_csv(out / "tracks.txt", header=None)
            steps = (rows[[2, 3]] + rows[[4, 5]].to_numpy() / 2).groupby(rows[1]).diff()
            plain = (np.hypot(steps[2], steps[3]) / rows[[4, 5]].max(axis=1)).mean() * rate * 3600
            walked = found["body_lengths_per_hen_per_hour"]
            print(f"| {rate} | {walked:.0f} | {plain:.0f} | {found['moving_share']:.1%} |")


def compare_with_truth(seed: int) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--tracks", type=Path)
    parser.add_argument("--fps", type=float, default=25)
    arguments = parser.parse_args()
    if arguments.tracks:
        compare_rates(arguments.tracks, arguments.fps)
    else:
        compare_with_truth(arguments.seed)


if __name__ == "__main__":
    main()
