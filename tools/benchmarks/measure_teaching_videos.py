"""From ten clicks to an analysis, on three videos from fixed cameras.

    python tools/benchmarks/measure_teaching_videos.py DATA OUT [cctv] [yard] [chicks]

DATA holds `video` and `chick_tracks`. The runs are OUT/taught_NAME, and their analyses lie beside them. A
language model placed the clicks, by looking at the frames. For the chicks, IDF1 is scored on the key frames
that have identities, with boxes that overlap by an IoU of 0.5.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mmhen.imaging.overlap import box_iou
from mmhen.io.image import write_image
from mmhen.io.video.sampling import read_frames_at
from mmhen.structures import Size
from mmhen.teach.birds.folder import EXPORT
from mmhen.teach.birds.marks import FrameMarks, Mark, write_marks
from mmhen.workflows.analyze import analyze
from mmhen.workflows.teach_birds import teach_birds

# The file, the number of birds, and x, y of the clicks in the frames at some times.
VIDEOS = {
    "cctv": (
        "video/broilers_overhead_cctv.mp4",
        400,
        {
            0: "1480,1210 2180,1025 1075,1010 410,1080 1620,1315 1295,465 625,530 1875,440 1175,220 2390,365",
        },
    ),
    "yard": (
        "video/hens_yard_fixed.mp4",
        12,
        {0: "395,290 385,165 870,290 110,240 152,235", 20: "470,310 342,190 198,275 168,240 248,258"},
    ),
    "chicks": (
        "chick_tracks/chicks.mp4",
        32,
        {0: "930,950 1160,790 660,725 450,680 520,1180 1150,360 1640,490 235,1050 745,335 600,400"},
    ),
}


def write_clicks(video: Path, clicks: dict[float, str], folder: Path) -> None:
    for (time_s, pixels), places in zip(read_frames_at(video, list(clicks)), clicks.values(), strict=True):
        image = folder / f"frame_{time_s:g}s.jpg"
        write_image(image, pixels)
        marks = tuple(Mark("click", (tuple(map(float, place.split(","))),)) for place in places.split())
        write_marks(image.with_suffix(".json"), FrameMarks(marks), image.name, Size(*pixels.shape[:2]))


def identity_scores(truth_file: Path, tracks_file: Path) -> str:
    names = ["frame", "id", "left", "top", "width", "height"]
    truth, tracks = (
        pd.read_csv(path, header=None, usecols=range(6), names=names, comment="#")
        for path in (truth_file, tracks_file)
    )
    tracks = tracks[tracks["frame"].isin(truth["frame"])]
    boxes = [
        np.hstack([rows[names[2:4]], rows[names[2:4]].to_numpy() + rows[names[4:]].to_numpy()])
        for rows in (truth, tracks)
    ]
    hits = (box_iou(*boxes) >= 0.5) & (truth["frame"].to_numpy()[:, None] == tracks["frame"].to_numpy())
    rows, columns = hits.nonzero()
    shared = pd.crosstab(truth["id"].to_numpy()[rows], tracks["id"].to_numpy()[columns]).to_numpy()
    idf1 = 2 * shared[linear_sum_assignment(-shared)].sum() / (len(truth) + len(tracks))
    return f"IDF1 {idf1:.3f}, recall {hits.any(axis=1).mean():.3f}, count {len(tracks)} of {len(truth)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    for name in arguments.names or VIDEOS:
        file, birds, clicks = VIDEOS[name]
        video = arguments.data / file
        run = arguments.out / f"taught_{name}"
        write_clicks(video, clicks, examples := arguments.out / f"taught_{name}_clicks")
        began = (time.process_time(), time.monotonic())
        verdict = teach_birds(video, examples=examples, out=run, steps=arguments.steps, resume=True).verdict()
        print(f"{name}: {time.process_time() - began[0]:.0f} s of CPU in {time.monotonic() - began[1]:.0f} s")
        print(verdict.summary, *verdict.warnings, sep="\n", flush=True)
        analysis = arguments.out / f"taught_{name}_analysis"
        # The key frames of the chicks are 20, 35, 50 and so on, counted from 1.
        rate = {"sample_fps": 1000} if name == "chicks" else {}
        analyze(run / EXPORT, video, out=analysis, birds=birds, overwrite=True, **rate)
        print(pd.read_csv(analysis / "recordings.csv").iloc[0].to_string())
        if name == "chicks":
            print(identity_scores(video.with_name("keyframes.txt"), next(analysis.rglob("tracks.txt"))))


if __name__ == "__main__":
    main()
