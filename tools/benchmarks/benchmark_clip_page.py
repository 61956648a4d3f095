"""How soon the page answers a key, while it draws clips from a long analysis and learns from their names.

    python tools/benchmarks/benchmark_clip_page.py [--hours 16]

Ten simulated seconds of 30 hens are repeated, and analysed from their true boxes. It needs Chromium, and
about 100 MB of disk for each hour.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import sync_playwright

from mmhen.io.mot.text import write_mot
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate.ethogram_pen import EthogramPen
from mmhen.structures import Instances, Size
from mmhen.workflows.analyze import analyze
from mmhen.workflows.review import review

SIZE = Size(320, 352)
FPS = 5
SECONDS = 10
# From the key to the end of the first painting after it.
TIME_KEYS = """() => { window.waits = []; addEventListener("keydown", ({ timeStamp }) =>
  requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - timeStamp)))); }"""


def make_analysis(folder: Path, hours: float) -> Path:
    pen = EthogramPen(SIZE, 0, SECONDS)
    frames = [pen.frame(index / FPS) for index in range(SECONDS * FPS)]
    with VideoWriter(piece := folder / "piece.mp4", SIZE) as writer:
        for index, frame in enumerate(frames):
            writer.write(frame.pixels, index / FPS)
    boxes = np.concatenate([Instances.of(SIZE, frame.labels, frame.birds).boxes for frame in frames])
    numbers = np.repeat(np.arange(len(frames)), 30) + 1
    ids = np.tile(np.arange(30), len(frames)) + 1
    video = folder / "day.mp4"
    with av.open(piece) as source, av.open(video, "w") as out, write_mot(folder / "day.txt") as rows:
        stream = out.add_stream_from_template(source.streams.video[0])
        for turn in range(round(hours * 3600 / SECONDS)):
            source.seek(0)
            for packet in (packet for packet in source.demux() if packet.size):
                packet.pts = packet.dts = packet.pts + round(turn * SECONDS / packet.time_base)
                packet.stream = stream
                out.mux(packet)
            rows.add(numbers + turn * len(frames), ids + 30 * turn, boxes, np.ones(len(ids)), 0 * ids)
    options = {"fps": FPS, "birds": 30, "classes": ["hen"], "report": False}
    return analyze(videos=video, detections=folder / "day.txt", out=folder / "analysis", **options).folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=16)
    parser.add_argument("--keys", type=int, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = make_analysis(Path(scratch), arguments.hours)
        with review(folder, port=0, browser=False, wait=False) as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(300_000)
            start_s = time.perf_counter()
            page.goto(f"{server.url}#clips")
            page.locator(".tile").first.wait_for()
            print(f"The first clips came after {time.perf_counter() - start_s:.1f} s.")
            page.evaluate(TIME_KEYS)
            for number in range(arguments.keys):
                page.locator(".tile:not(.named)").first.wait_for()
                page.keyboard.press(str(number % 3 + 1))
                page.wait_for_timeout(500)
            waits_ms = page.evaluate("waits")
            browser.close()
    print(
        "A key took {:.0f} ms at the median, and {:.0f} ms at most.".format(*np.quantile(waits_ms, (0.5, 1)))
    )


if __name__ == "__main__":
    main()
