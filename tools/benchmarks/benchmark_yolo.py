"""An exported model against YOLO models on OpenVINO, from image files to masks, in single precision.

    python tools/benchmarks/benchmark_yolo.py hens.onnx images/ --python yolo-env/bin/python --yolo v26.pt

YOLO is timed as Ultralytics runs it, and as a process a core, which its users would have to script. Ours also
writes its results, and theirs does not. The rivals take turns, and each one's median is printed.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import psutil

from mmhen.recordings.media import find_media
from mmhen.workflows.benchmark import benchmark

OFFLINE = os.environ | {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
# OpenVINO reports to its maker on import, unless it is told that it runs unattended.
OFFLINE["CI"] = "true"


def export_yolo(python: Path, weights: Path, size: int, folder: Path) -> Path:
    copy = Path(shutil.copy(weights, folder))
    program = (
        "import sys, ultralytics as u; u.YOLO(sys.argv[1]).export(format='openvino', imgsz=int(sys.argv[2]))"
    )
    subprocess.run([python, "-c", program, copy, str(size)], env=OFFLINE, check=True, capture_output=True)
    return folder / f"{weights.stem}_openvino_model"


def time_yolo(command: list, cores: list[str], images: Path) -> dict[str, float]:
    """The processes start timing together, and their rates add up."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": OFFLINE}
    processes = [subprocess.Popen([*command, core, images], **pipes) for core in cores]
    for process in processes:
        next(line for line in process.stdout if line.strip() == "ready")
    for process in processes:
        print(file=process.stdin, flush=True)
    timed = [json.loads(process.communicate()[0].splitlines()[-1]) for process in processes]
    return {key: sum(one[key] for one in timed) for key in ("rate", "bytes")} | {"birds": timed[0]["birds"]}


def time_ours(model: Path, images: Path) -> dict[str, float]:
    with ProcessPoolExecutor(1) as fresh:
        timed = fresh.submit(benchmark, model, [images], frames=len(find_media([images]))).result()
    return {"rate": timed.frames_per_s, "birds": timed.birds_per_frame, "bytes": timed.peak_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, help="a folder of images, with no folders in it")
    parser.add_argument("--python", type=Path, required=True, help="has ultralytics and openvino")
    parser.add_argument("--yolo", type=Path, nargs="+", required=True, help="trained .pt files")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()

    ways = {"as it comes": ["all"]}
    if hasattr(psutil.Process, "cpu_affinity"):
        ways["a process a core"] = list(map(str, psutil.Process().cpu_affinity()))
    rows: dict[str, list[dict[str, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        if len({path.stem for path in given.yolo}) < len(given.yolo):
            raise SystemExit("Two YOLO files have one name. Copy each to a name of its own.")
        rivals = {path.stem: export_yolo(given.python, path, given.size, Path(folder)) for path in given.yolo}
        for _ in range(given.turns):
            rows.setdefault("mmhen", []).append(ours := time_ours(given.model, given.images))
            for name, rival in rivals.items():
                script = Path(__file__).with_name("yolo_rate.py")
                command = [given.python, script, rival, str(given.size), str(ours["birds"])]
                for way, cores in ways.items():
                    rows.setdefault(f"{name}, {way}", []).append(
                        timed := time_yolo(command, cores, given.images)
                    )
                    print(f"{name}, {way}: {timed['rate']:.1f} against {ours['rate']:.1f}", flush=True)

    ours_rate = median(turn["rate"] for turn in rows["mmhen"])
    for name, turns in rows.items():
        rates = [turn["rate"] for turn in turns]
        print(
            f"{name:32} {median(rates):5.1f} frames a second ({min(rates):.1f} to {max(rates):.1f}), ours is "
            f"{ours_rate / median(rates):.2f} times that; {turns[0]['birds']:.1f} masks a frame, "
            f"{turns[0]['bytes'] / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
