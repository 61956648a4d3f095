"""What the default of `mmhen analyze` changes, against `--full-pass` on the same sampled frames.

    python tools/benchmarks/measure_shortcuts.py video hens.onnx pen.mp4
    python tools/benchmarks/measure_shortcuts.py video chicks.onnx chicks.mp4 --truth keyframes.txt
    python tools/benchmarks/measure_shortcuts.py pens WORK_DIR/preening.onnx

`video` compares counts and, given MOT text with true identities, IDF1. `pens` films simulated pens in which
hens preen on the spot, many of them for just one second, and compares minutes and bouts. It needs the model
that measure_preening.py trains.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure_preening import HENS, SIZE, count_matches, true_bouts
from scipy.optimize import linear_sum_assignment

import mmhen
from mmhen.imaging.overlap import box_iou, match
from mmhen.io.video.reader import video_info
from mmhen.simulate.pen_files import film_pen
from mmhen.simulate.pen_flock import Routine
from mmhen.simulate.pens import Pen

BOX = ["left", "top", "right", "bottom"]
WAYS = {"full pass": True, "default": False}
BRIEF_S = 1.0
BRIEF_CHANCE = 0.3
"""That a hen who rests for long enough preens for one second."""


def read_truth(path: Path, fps: float) -> pd.DataFrame:
    rows = np.loadtxt(path, delimiter=",", usecols=range(6))
    table = pd.DataFrame(np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]), columns=BOX)
    return table.assign(time_s=(rows[:, 0] - 1) / fps, track_id=rows[:, 1].astype(int))


def idf1(truth: pd.DataFrame, found: pd.DataFrame) -> float:
    """Each true frame is compared with the sampled frame that is nearest in time."""
    times = found["time_s"].unique()
    shared = np.zeros((truth["track_id"].max() + 1, found["track_id"].max() + 1))
    boxes = len(truth)
    for time_s, true in truth.groupby("time_s"):
        ours = found[found["time_s"] == times[np.abs(times - time_s).argmin()]]
        rows, columns = np.nonzero(box_iou(true[BOX].to_numpy(), ours[BOX].to_numpy()) >= 0.5)
        np.add.at(shared, (true["track_id"].to_numpy()[rows], ours["track_id"].to_numpy()[columns]), 1)
        boxes += len(ours)
    return 2 * shared[linear_sum_assignment(shared, maximize=True)].sum() / boxes


def share_of_same_birds(one: pd.DataFrame, other: pd.DataFrame) -> float:
    """Errors can cancel in a count, and cannot in this."""
    frames = dict(list(other.groupby("time_s")))
    pairs = ((ours, frames[time_s]) for time_s, ours in one.groupby("time_s") if time_s in frames)
    same = sum((match(box_iou(a[BOX].to_numpy(), b[BOX].to_numpy())) >= 0).sum() for a, b in pairs)
    return 2 * same / (len(one) + len(other))


def compare_on_video(given: argparse.Namespace) -> pd.DataFrame:
    model = mmhen.load_model(given.model, parallel=True)
    truth = read_truth(given.truth, video_info(given.video).fps) if given.truth else None
    rows = {}
    found = {}
    for name, full_pass in WAYS.items():
        start_s = time.process_time()
        tracks = mmhen.track(
            model, given.video, sample_fps=given.sample_fps, scale=given.scale, full_pass=full_pass
        )
        found[name] = birds = tracks.to_dataframe()
        rows[name] = {
            "CPU s with start-up": time.process_time() - start_s,
            "birds a frame": len(birds) / birds["time_s"].nunique(),
            "tracks": birds["track_id"].nunique(),
            "same birds": share_of_same_birds(birds, found["full pass"]),
        }
        if truth is not None:
            rows[name]["IDF1"] = idf1(truth, birds)
    return pd.DataFrame(rows)


def with_brief_bouts(routine: Routine, rng: np.random.Generator) -> Routine:
    """They lie at any time within a rest, and well away from the hen's other bouts."""
    bouts = routine.bouts.tolist()
    for here, there in zip(routine.waypoints, routine.waypoints[1:], strict=False):
        is_rest = (here[1:] == there[1:]).all() and there[0] - here[0] > 2 * BRIEF_S
        if is_rest and rng.random() < BRIEF_CHANCE:
            start_s = rng.uniform(here[0], there[0] - BRIEF_S)
            if all(start_s > end + 3 or start_s + BRIEF_S < start - 3 for start, end in bouts):
                bouts.append([start_s, start_s + BRIEF_S])
    return replace(routine, bouts=np.reshape(sorted(bouts), (-1, 2)))


def compare_on_pens(given: argparse.Namespace) -> pd.DataFrame:
    model = mmhen.load_model(given.model, parallel=True)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in given.seeds:
            pen = Pen(SIZE, seed, given.seconds, given.hens)
            rng = np.random.default_rng(seed)
            pen.routines = [with_brief_bouts(routine, rng) for routine in pen.routines]
            video = Path(given.work or scratch, f"brief{seed}_{given.hens}_{given.seconds}.mp4")
            if not video.exists():
                for _ in film_pen(pen, video, given.sample_fps):
                    pass
            truth = true_bouts(pen)
            truth = truth[truth[:, 1] - truth[:, 0] >= BRIEF_S - 1e-6]
            bouts = {"truth": truth}
            for name, full_pass in WAYS.items():
                tracks = mmhen.track(model, video, full_pass=full_pass)
                bouts[name] = mmhen.find_bouts(tracks)[["start_s", "end_s", "x", "y"]].to_numpy()
            brief = truth[truth[:, 1] - truth[:, 0] <= BRIEF_S + 1e-6]
            rows += [
                {
                    "way": name,
                    "minutes per hen": (found[:, 1] - found[:, 0]).sum() / 60 / given.hens,
                    "bouts": len(found),
                    "true bouts among them": count_matches(truth, found),
                    "true bouts of one second": count_matches(brief, found),
                }
                for name, found in bouts.items()
            ]
    return pd.DataFrame(rows).groupby("way", sort=False).sum().T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    video = commands.add_parser("video")
    pens = commands.add_parser("pens")
    for command, compare in (video, compare_on_video), (pens, compare_on_pens):
        command.set_defaults(compare=compare)
        command.add_argument("model", type=Path)
        command.add_argument("--sample-fps", type=float, default=5)
    video.add_argument("video", type=Path)
    video.add_argument("--truth", type=Path)
    video.add_argument("--scale", type=float)
    pens.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    pens.add_argument("--seconds", type=int, default=120)
    pens.add_argument("--hens", type=int, default=HENS, help="with fewer, more of the pen stays unchanged")
    pens.add_argument("--work", type=Path, help="keeps the videos for the next run")
    given = parser.parse_args()

    table = given.compare(given).astype(float)
    table["default, off by"] = (table["default"] / table["full pass"] - 1).map("{:+.2%}".format)
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
