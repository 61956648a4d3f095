"""One simulated cage-hour the whole way: colourised H.264, a trained model, and `mmhen temperature`.

    python tools/benchmarks/measure_alerts_on_video.py work_dirs/cage_hour

It needs the OCR extra, as the range of the bar changes in every frame. See docs/validation.md.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.imaging.overlap import box_iou
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate.cage_flock import FEEDER_TOP
from mmhen.simulate.cage_footage import CageCamera
from mmhen.simulate.cage_readings import Fever
from mmhen.workflows.export import export
from mmhen.workflows.simulate import simulate_cages
from mmhen.workflows.temperature import temperature
from mmhen.workflows.train import train

FEVER = Fever(bird=0, start_s=600, end_s=1200, rise_c=1.5)
HOT_FEEDER_S = (2400, 3300)


def trained_model(out: Path, steps: int) -> Path:
    """On frames without a bar and with a feeder of the usual warmth."""
    if not (model := out / "cages.onnx").exists():
        data = simulate_cages(out / "data", (160, 12, 12), overwrite=True)
        options = {"train_cfg.max_iters": steps, "train_cfg.val_interval": steps}
        export(train(data=data, work_dir=out / "run", cfg_options=options, resume=True).folder, model)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=450)
    parser.add_argument("--seed", type=int, default=1000, help="those under 1000 served for tuning")
    arguments = parser.parse_args()
    model = trained_model(arguments.out, arguments.steps)
    video = arguments.out / f"cage{arguments.seed}.mp4"

    camera = CageCamera(arguments.seed, 3600, (FEVER,), HOT_FEEDER_S)
    truth = {}
    with VideoWriter(video, camera.size) as writer:
        for shot in camera.shots():
            writer.write(shot.pixels, shot.time_s)
            truth[shot.time_s] = (
                np.array([bird.box for bird in shot.truth.birds]),
                shot.truth.head_c,
                shot.range_c,
            )
    done = temperature(model, [video], arguments.out / f"temperature{arguments.seed}", overwrite=True)

    frames, rows = (pd.read_csv(done.folder / name) for name in ("frames.csv", "temperatures.csv"))
    read = frames.dropna(subset="method")
    right = sum(
        np.allclose((row.scale_low_c, row.scale_high_c), truth[row.time_s][2]) for row in read.itertuples()
    )
    print(f"Frames: {len(frames)}, with temperatures {len(read)}, on the right range {right}")
    errors = []
    for row in rows[~rows.group & ~rows.head_hidden & rows.hottest_c.notna()].itertuples():
        boxes, head_c, _ = truth[row.time_s]
        overlaps = box_iou(np.array([[row.left, row.top, row.right, row.bottom]]), boxes)[0]
        if overlaps.max() > 0.5:
            errors.append(row.hottest_c - head_c[overlaps.argmax()])
    median, most = np.percentile(np.abs(errors), (50, 90))
    print(f"Lone heads: {len(errors)}, off by a median of {median:.2f} °C, and 90% within {most:.2f} °C")
    on_feeder = (rows.top + rows.bottom) / 2 > FEEDER_TOP * camera.size.height
    print(f"Readings: {len(rows)}, centred on the feeder {on_feeder.sum()}")
    print(f"Fever: {FEVER.start_s} to {FEVER.end_s} s. Hot feeder: {HOT_FEEDER_S} s")
    print(f"Alerts: {len(done.alerts)}")
    for alert in done.alerts.itertuples():
        print(f"  {alert.start_s:.0f} to {alert.end_s:.0f} s: {alert.reason}")


if __name__ == "__main__":
    main()
