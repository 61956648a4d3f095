"""The frames a second of one YOLO model on OpenVINO. benchmark_yolo.py runs it in YOLO's own environment.

It prints "ready", waits for a line, times a folder of images, and prints the result as JSON.
"""

import json
import sys
import time

import psutil


def main(model: str, size: str, birds_per_frame: str, core: str, folder: str) -> None:
    if core != "all":
        psutil.Process().cpu_affinity([int(core)])
    import torch
    from ultralytics import YOLO

    yolo = YOLO(model, task="segment")

    def predict(threshold: float, **limits: int) -> list:
        found = yolo.predict(folder, imgsz=int(size), conf=threshold, stream=True, verbose=False, **limits)
        return [(result.boxes.conf, 0 if result.masks is None else len(result.masks)) for result in found]

    # Its threshold is set so that it makes as many masks as we do.
    found = predict(0.02, max_det=round(3 * float(birds_per_frame)) + 1)
    scores = torch.cat([scores for scores, _ in found]).sort(descending=True).values
    threshold = float(scores[: round(float(birds_per_frame) * len(found))][-1]) if len(scores) else 0.25
    if core != "all":
        torch.set_num_threads(1)
    print("ready", flush=True)
    sys.stdin.readline()
    start = time.perf_counter()
    masks = [count for _, count in predict(threshold)]
    seconds = time.perf_counter() - start
    memory = psutil.Process().memory_info().rss
    print(json.dumps({"rate": len(masks) / seconds, "birds": sum(masks) / len(masks), "bytes": memory}))


if __name__ == "__main__":
    main(*sys.argv[1:])
