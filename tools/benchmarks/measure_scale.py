"""Count the birds of whole frames at several widths, with no option, against the boxes that people drew.

    python tools/benchmarks/measure_scale.py flock.onnx flock_frames/frame_0006.jpeg --widths 1000 2592

Each image needs its boxes beside it, in YOLO's text form.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import mmhen
from mmhen.imaging.overlap import box_iou
from mmhen.inference.scaling.search import find_scale
from mmhen.inference.views import ViewModel
from mmhen.io.image import read_image
from mmhen.structures import Frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--widths", type=int, nargs="+", default=[1000, 1400, 1900, 2592])
    arguments = parser.parse_args()

    model = mmhen.load_model(arguments.model)
    print("image  width  labelled  found  error  recall  found in whole frames  found as in a video")
    for path in arguments.images:
        original = read_image(path)
        rows = np.loadtxt(path.with_suffix(".txt"), ndmin=2)[:, 1:]
        shares = np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2])
        for width in arguments.widths:
            size = (width, round(width * original.shape[0] / original.shape[1]))
            pixels = cv2.resize(original, size, interpolation=cv2.INTER_AREA)
            birds = model.predict(pixels)
            recall = (box_iou(shares * (size * 2), birds.boxes) > 0.5).any(axis=1).mean()
            whole = model.predict(pixels, find_scale=False)
            frame = Frame(path.name, pixels)
            in_video = ViewModel(model, find_scale(model, [frame])).detect(frame)
            error = len(birds) / len(rows) - 1
            figures = [len(rows), len(birds), f"{error:+.1%}", f"{recall:.2f}", len(whole), len(in_video)]
            print(path.stem, width, *figures)


if __name__ == "__main__":
    main()
