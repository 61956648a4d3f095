"""Preening in simulated pens of 30 hens, from pixels through a trained model, against the known bouts.

python tools/benchmarks/measure_preening.py WORK_DIR [--tuning]

It films pens, trains the default model on the preening hens of other pens, exports it, and runs
`mmhen analyze` with the default bout rule. What WORK_DIR already holds is not made again.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from mmhen.io.image import write_image
from mmhen.io.labels.dataset import write_annotations
from mmhen.io.video.reader import read_video
from mmhen.io.video.writer import VideoWriter
from mmhen.jobs.manifest import FolderKind
from mmhen.jobs.output_folder import OutputFolder
from mmhen.simulate.pen_files import film_pen
from mmhen.simulate.pens import CLASSES, Pen
from mmhen.structures import LabelledImage, LabelSet, Size
from mmhen.workflows.analyze import analyze

SIZE = Size(320, 352)
HENS = 30
LABELLED = {"train": range(1, 9), "val": range(9, 11)}
"""The seeds of the pens that are labelled, in frames a minute apart."""
FRAMES_PER_PEN = 30
TUNING = [(20, 120, 5)]
REPORTED = [(101, 240, 25), (102, 420, 5), (103, 420, 5), (104, 420, 5)]
"""Each pen's seed, seconds and frame rate."""


def labelled_frames(folder: Path) -> Path:
    """They pass through H.264, as a user's do."""
    if (folder / "annotations").exists():
        return folder
    images = []
    with OutputFolder(
        folder, FolderKind("measure_preening", "annotations/train.json"), overwrite=True
    ) as output:
        out = output.stage.path
        for split, seed in ((split, seed) for split, seeds in LABELLED.items() for seed in seeds):
            pen = Pen(SIZE, seed, 60 * FRAMES_PER_PEN, HENS)
            frames = [pen.frame(60 * minute) for minute in range(FRAMES_PER_PEN)]
            with VideoWriter(video := out / "lapse.mp4", SIZE) as writer:
                for index, frame in enumerate(frames):
                    writer.write(frame.pixels, index / 5)
            for frame, decoded in zip(frames, read_video(video), strict=True):
                write_image(out / "images" / (name := f"pen{seed}/{decoded.index:04}.png"), decoded.pixels)
                images.append(LabelledImage(name, frame.instances, split=split, group=f"pen{seed}"))
            video.unlink()
        write_annotations(LabelSet(CLASSES, tuple(images), info={"simulated": True}), out)
        output.publish()
    return folder


def trained_model(work: Path, steps: int) -> Path:
    if not (model := work / "preening.onnx").exists():
        from mmhen.workflows.export import export
        from mmhen.workflows.train import train

        options = {"train_cfg.max_iters": steps, "train_cfg.val_interval": steps // 2}
        export(
            train(data=work / "data", work_dir=work / "run", cfg_options=options, resume=True).folder, model
        )
    return model


def true_bouts(pen: Pen) -> np.ndarray:
    """A row for each bout, as far as it lies in the recording: start, end, and the hen's place in pixels."""
    unit = (SIZE.height * SIZE.width) ** 0.5
    return np.array(
        [
            (start, end, *np.multiply(hen.place_at(start)[:2], unit))
            for hen in pen.routines
            for start, end in hen.bouts.clip(0, pen.duration_s)
            if end > start
        ]
    )


def count_matches(truth: np.ndarray, found: np.ndarray) -> int:
    """Pairs in one place that share half their time, since errors can cancel in a count."""
    starts, ends = (np.broadcast_arrays(truth[:, None, edge], found[None, :, edge]) for edge in (0, 1))
    shared = (np.minimum(*ends) - np.maximum(*starts)) / (np.maximum(*ends) - np.minimum(*starts))
    same = (shared > 0.5) & (np.linalg.norm(truth[:, None, 2:] - found[None, :, 2:], axis=2) < 12)
    return int(same[linear_sum_assignment(same, maximize=True)].sum())


def compare_with_truth(model: Path, video: Path, pen: Pen, fps: int) -> dict[str, float]:
    out = video.with_name(f"{video.stem}_at_{fps}")
    analysis = analyze(model, video, out, birds=HENS, sample_fps=fps, overwrite=True, report=False)
    found = analysis.bouts[["start_s", "end_s", "x", "y"]].to_numpy()
    truth = true_bouts(pen)
    lengths = truth[:, 1] - truth[:, 0]
    return {
        "pen": pen.seed,
        "fps": fps,
        "true min/hen": lengths.sum() / 60 / HENS,
        "min/hen": (found[:, 1] - found[:, 0]).sum() / 60 / HENS,
        "true bouts": (lengths > 1).sum(),
        "bouts": len(found),
        "matched": count_matches(truth[lengths > 1], found),
        "true under 1 s": (lengths <= 1).sum(),
        "true over 30 s": (lengths > 30).sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--tuning", action="store_true", help="Use the pen that is kept for tuning.")
    parser.add_argument("--film-only", action="store_true", help="Stop before the training.")
    options = parser.parse_args()
    labelled_frames(options.work / "data")
    pens = [
        (Pen(SIZE, seed, seconds, HENS), fps)
        for seed, seconds, fps in (TUNING if options.tuning else REPORTED)
    ]
    for pen, fps in pens:
        if not (video := options.work / f"pen{pen.seed}.mp4").exists():
            for _ in film_pen(pen, video, fps):
                pass
    if options.film_only:
        return
    model = trained_model(options.work, options.steps)
    table = pd.DataFrame(
        compare_with_truth(model, options.work / f"pen{pen.seed}.mp4", pen, rate)
        for pen, fps in pens
        for rate in sorted({5, fps})
    ).set_index(["pen", "fps"])
    table.loc[("all", 5), :] = table.xs(5, level="fps").sum()
    for name in "min/hen", "bouts":
        table[f"{name} off by"] = (table[name] / table[f"true {name}"] - 1).map("{:+.1%}".format)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
