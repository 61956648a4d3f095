"""Writes a simulated trial as MOT text: 12 pens in two treatments, at two ages, with six behaviours.

    python tools/benchmarks/simulated_trial.py trial
    mmhen analyze --detections trial/tracks --recordings trial/sheet.csv --zones trial/zones.json --fps 1 \
        --classes resting,standing,walking,feeding,preening,dustbathing --compare treatment,age --out results

Enriched pens dustbathe more and rest less, and older hens walk less. There is no other true effect.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

CLASSES = ("resting", "standing", "walking", "feeding", "preening", "dustbathing")
BOUT_S = np.array([60.0, 25, 12, 45, 25, 40])
CHANCES = np.array([1, 1.3, 1.8, 1, 0.9, 0.2])
"""How often a hen chooses each behaviour."""
ENRICHED = np.array([0.75, 1, 1, 1, 1, 2.2])
OLDER = np.array([1, 1, 0.7, 1, 1, 1])
PEN_SD = 0.1
"""Of the logarithm of a pen's chances. Each day adds half as much."""
HOURS = (7, 9, 11, 13, 15, 17)
DAYS = {30: "20250310", 40: "20250519"}
"""By the age in weeks."""
WIDTH = 640
HEIGHT = 360
FEEDER = (40, 120, 120, 240)
DUST_BATH = (480, 40, 600, 160)
PLACES = {"feeding": FEEDER, "dustbathing": DUST_BATH}
MISSED = 0.03


def simulate_hen(rng: np.random.Generator, chances: np.ndarray, length_s: int) -> np.ndarray:
    """Her class, x and y in each second."""
    labels = rng.choice(len(CLASSES), length_s // 4 + 20, p=chances / chances.sum())
    # The first minutes are left out, so that the recording starts in the middle of a bout.
    times = np.arange(length_s) + 100
    ends = np.cumsum(rng.exponential(BOUT_S[labels]))
    areas = np.array([PLACES.get(name, (30, 30, WIDTH - 30, HEIGHT - 30)) for name in CLASSES])[labels]
    places = rng.uniform(areas[:, :2], areas[:, 2:])
    bouts = np.searchsorted(ends, times)
    arrived = np.clip((times - np.r_[0, ends][bouts]) / 6, 0, 1)[:, None]
    return np.column_stack([labels[bouts], places[bouts - 1] * (1 - arrived) + places[bouts] * arrived])


def write_clip(path: Path, rng: np.random.Generator, chances: np.ndarray, birds: int, length_s: int) -> None:
    hens = np.stack([simulate_hen(rng, chances, length_s) for _ in range(birds)], axis=1)
    seconds, ids = np.nonzero(rng.random((length_s, birds)) >= MISSED)
    labels, x, y = hens[seconds, ids].round().astype(int).T
    columns = [seconds + 1, ids + 1, x - 20, y - 20, 40, 40, 1, labels, -1, -1]
    pd.DataFrame(dict(enumerate(columns))).to_csv(path, header=False, index=False)


def write_trial(
    folder: Path, seed: int = 0, birds: int = 15, length_s: int = 240, hours: tuple[int, ...] = HOURS
) -> None:
    rng = np.random.default_rng(seed)
    (folder / "tracks").mkdir(parents=True)
    lines = ["file,pen,birds,treatment,age"]
    for pen in range(1, 13):
        treatment = "control" if pen % 2 else "enriched"
        own = CHANCES * rng.lognormal(0, PEN_SD, 6) * (ENRICHED if treatment == "enriched" else 1)
        for age, day in DAYS.items():
            today = own * rng.lognormal(0, PEN_SD / 2, 6) * (OLDER if age > 30 else 1)
            for hour in hours:
                midday = np.exp(-(((hour - 12.5) / 2.5) ** 2))
                rhythm = np.array([1, 1, 1, 1.4 - 0.8 * midday, 1, 0.3 + 1.6 * midday])
                name = f"tracks/pen{pen}_{day}_{hour:02}0000.txt"
                write_clip(folder / name, rng, today * rhythm, birds, length_s)
                lines.append(f"{name},{pen},{birds},{treatment},{age}")
    (folder / "sheet.csv").write_text("\n".join(lines) + "\n")
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [box[:2], box[2:]]}
        for name, box in (("feeder", FEEDER), ("dust bath", DUST_BATH))
    ]
    zones = {"shapes": shapes, "imagePath": "frame.png", "imageWidth": WIDTH, "imageHeight": HEIGHT}
    (folder / "zones.json").write_text(json.dumps(zones))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write_trial(args.folder, args.seed)
