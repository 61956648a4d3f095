"""Our tracker beside those of the `trackers` package, with their stock settings: IDF1, switches and speed.

    pip install -e ".[benchmark]"
    python tools/benchmarks/benchmark_tracking.py BB_Pigeons_8234_1280_720.csv [--rivals ByteTrack,OC-SORT]

The pigeon boxes are from github.com/LucyKuncheva/Animal-Identification-from-Video. Our settings were chosen
on its first 150 frames and on simulated pens with seeds below 100. The scores are those of `trackers.eval`.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmhen.imaging.overlap import box_iou
from mmhen.simulate.pen_flock import HEN_LENGTH, plan_routines
from mmhen.tracking.tracker import BirdTracker

PIGEON_FPS = 25
"""Assumed: the file doesn't say."""
TUNING_FRAMES = 150
RIVALS = {"ByteTrack": "ByteTrackTracker", "OC-SORT": "OCSORTTracker", "C-BIoU": "CBIoUTracker"}


class Frame(NamedTuple):
    time_s: float
    boxes: np.ndarray
    birds: np.ndarray
    """The true identity of each box."""


def read_pigeons(path: Path) -> list[Frame]:
    """Shuffled, so that the order of the rows gives no identity away. Some names have a stray space."""
    rows = pd.read_csv(path, header=None, encoding="utf-8-sig").sample(frac=1, random_state=0)
    rows["bird"] = pd.factorize(rows[0].str.strip(), sort=True)[0]
    frames = []
    for number, (_, boxes) in enumerate(rows.groupby(5)):
        corner = boxes[[1, 2]].to_numpy(float)
        size = boxes[[3, 4]].to_numpy(float)
        frames.append(
            Frame(number / PIGEON_FPS, np.hstack([corner, corner + size]), boxes["bird"].to_numpy())
        )
    return frames


def simulate_pen(seed: int, times: np.ndarray, birds: int = 30, preening_only: bool = False) -> list[Frame]:
    """Boxes with 3% of jitter. One hen in twenty is missed, and most of those under another hen."""
    rng = np.random.default_rng(seed)
    side = (birds / 30) ** 0.5
    routines = plan_routines(seed, birds, (side * 4 / 3, side * 3 / 4), float(times[-1]))
    paths = [
        [np.interp(times, routine.waypoints[:, 0], routine.waypoints[:, k]) for k in (1, 2, 3)]
        for routine in routines
    ]
    frames = []
    for time_s, places in zip(times.tolist(), np.transpose(paths, (2, 0, 1)), strict=True):
        centres = places[:, :2]
        along = np.column_stack([np.cos(places[:, 2]), np.sin(places[:, 2])])
        half = HEN_LENGTH / 2 * np.hypot(along, 0.55 * along[:, ::-1])
        boxes = np.hstack([centres - half, centres + half]) + rng.normal(0, 0.03 * HEN_LENGTH, (birds, 4))
        covered = np.triu(np.linalg.norm(centres[:, None] - centres, axis=2) < 0.3 * HEN_LENGTH, 1).any(
            axis=1
        )
        seen = rng.random(birds) > np.where(covered, 0.7, 0.05)
        truth = np.arange(birds)
        if preening_only:
            bouts = np.array(
                [-1 if (bout := routine.bout_at(time_s)) is None else bout for routine in routines]
            )
            seen &= bouts >= 0
            truth += birds * bouts
        order = rng.permutation(np.flatnonzero(seen))
        frames.append(Frame(time_s, 1000 * boxes[order], truth[order]))
    return frames


Run = list[tuple[np.ndarray, np.ndarray]]
"""Each frame's boxes and ids."""


def track_with_mmhen(frames: Sequence[Frame]) -> Run:
    tracker = BirdTracker()
    return [(frame.boxes, tracker.update(frame.time_s, frame.boxes)) for frame in frames]


def rival_tracker(name: str) -> Callable[[Sequence[Frame]], Run]:
    import supervision
    import trackers

    def run(frames: Sequence[Frame]) -> Run:
        """It is told the mean frame rate, and counts in frames, as it does by default."""
        tracker = getattr(trackers, RIVALS[name])(
            frame_rate=(len(frames) - 1) / (frames[-1][0] - frames[0][0])
        )
        found = [
            tracker.update(supervision.Detections(frame.boxes, confidence=np.ones(len(frame.boxes))))
            for frame in frames
        ]
        return [
            (tracked.xyxy[tracked.tracker_id >= 0], tracked.tracker_id[tracked.tracker_id >= 0])
            for tracked in found
        ]

    return run


def measure(track: Callable[[Sequence[Frame]], Run], clips: Sequence[Sequence[Frame]]) -> dict[str, float]:
    """IDF1 over all clips. The switches are their mean."""
    from trackers.eval.clear import compute_clear_metrics
    from trackers.eval.identity import compute_identity_metrics

    right = wrong = switches = with_id = seconds = 0.0
    for frames in clips:
        start = time.process_time()
        run = track(frames)
        seconds += time.process_time() - start
        overlaps = [box_iou(frame.boxes, boxes) for frame, (boxes, _) in zip(frames, run, strict=True)]
        both = [frame.birds for frame in frames], [ids for _, ids in run], overlaps
        identity = compute_identity_metrics(*both)
        right += 2 * identity["IDTP"]
        wrong += identity["IDFN"] + identity["IDFP"]
        switches += compute_clear_metrics(*both)["IDSW"]
        with_id += sum(len(ids) for _, ids in run)
    return {
        "IDF1": right / (right + wrong),
        "switches": switches / len(clips),
        "without id": 1 - with_id / sum(len(frame.boxes) for frames in clips for frame in frames),
        "ms": 1000 * seconds / sum(map(len, clips)),
    }


def cases(path: Path) -> dict[str, list[list[Frame]]]:
    """A lower rate is tried from each of its possible first frames."""
    whole = read_pigeons(path)
    rest = whole[TUNING_FRAMES:]
    uneven = [np.random.default_rng(seed).random(len(rest)) < 0.2 for seed in range(5)]
    return {
        "pigeons, all frames, 25 fps": [whole],
        "pigeons, held out, 25 fps": [rest],
        **{f"pigeons, held out, {25 / n:.0f} fps": [rest[k::n] for k in range(n)] for n in (5, 12, 25)},
        "pigeons, held out, uneven 5 fps": [[rest[k] for k in np.flatnonzero(kept)] for kept in uneven],
        **{
            f"30 hens, 2 min, {fps} fps": [simulate_pen(100, np.arange(0, 120, 1 / fps))] for fps in (5, 2, 1)
        },
        "preening hens alone, 5 min, 5 fps": [simulate_pen(101, np.arange(0, 300, 0.2), preening_only=True)],
        "500 birds, 8 s, 5 fps": [simulate_pen(102, np.arange(0, 8, 0.2), birds=500)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pigeons", type=Path)
    parser.add_argument("--rivals", default=",".join(RIVALS))
    arguments = parser.parse_args()
    methods = {"mmhen": track_with_mmhen} | {
        name: rival_tracker(name) for name in arguments.rivals.split(",") if name
    }
    print(f"{'':36}{'':11}{'IDF1':>7}{'switches':>10}{'without id':>12}{'CPU ms/frame':>14}")
    for case, clips in cases(arguments.pigeons).items():
        for name, track in methods.items():
            idf1, switches, without_id, ms = measure(track, clips).values()
            print(f"{case:36}{name:11}{idf1:7.3f}{switches:10.1f}{without_id:12.1%}{ms:14.3f}", flush=True)


if __name__ == "__main__":
    main()
