"""How quickly the page outlines a clicked bird, and how smoothly it moves a 4K frame of 500 birds.

python tools/benchmarks/benchmark_page.py LABELS [--clicks N] [--keep FOLDER]

The image of LABELS that has the most birds is repeated to fill the frame. The clicks go to the real SAM.
For the drawing, an ellipse of 45 vertices in each labelled box stands for a model's bird. It needs Chromium.
"""

import argparse
import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import numpy as np
from playwright.sync_api import Page, sync_playwright

from mmhen.io.files import write_json
from mmhen.io.image import read_image, write_image
from mmhen.io.labels import read_labels
from mmhen.structures import Instances, Mask, Size
from mmhen.teach.birds.folder import TEACHING_FILE, VERDICT_FILE, TeachingFolder, write_model_birds
from mmhen.teach.birds.records import FrameDoubt, PickedFrame, Teaching, Verdict
from mmhen.workflows.review import review

SIZE = Size(2160, 3840)
BIRDS = 500
NAME = "frame.jpg"

# From the release of the button to the end of the first painting after the outline has arrived.
TIME_NEXT_CLICK = """() => { window.waited = new Promise((resolve, reject) => {
  setTimeout(reject, 30000, new Error("No outline has come."));
  let released;
  addEventListener("pointerup", (event) => (released = event.timeStamp), { once: true, capture: true });
  const observer = new PerformanceObserver((list) => {
    if (!list.getEntries().some(({ name }) => name.includes("/outline?"))) return;
    observer.disconnect();
    requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now() - released)));
  });
  observer.observe({ type: "resource" });
}); }"""
# One step of the wheel, or of the arrow keys, for each painting of the screen.
TIME_MOVES = """async () => {
  const canvas = document.querySelector(".viewer canvas");
  const wheel = (deltaY) => () =>
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: 800, clientY: 400 }));
  const key = (key) => () => canvas.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const moves = [wheel(-25), key("ArrowRight"), key("ArrowLeft"), wheel(25)];
  const times = [];
  for (const move of moves.flatMap((move, index) => Array(index % 3 ? 4 : 30).fill(move))) {
    move();
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""


def make_run(labels: Path, path: Path) -> np.ndarray:
    """Returns the birds' boxes."""
    image = max(read_labels(labels).images, key=lambda image: len(image.instances))
    height, width = image.instances.size
    scale = np.sqrt(SIZE.height * SIZE.width * len(image.instances) / (1.2 * BIRDS * height * width))
    tile = cv2.resize(read_image(image.path), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    rows, columns = np.ceil(np.divide(SIZE, tile.shape[:2])).astype(int)
    write_image(path / "frames" / NAME, np.tile(tile, (rows, columns, 1))[: SIZE.height, : SIZE.width])
    teaching = Teaching(frames=(PickedFrame(NAME, *SIZE, "camera", image.name),))
    write_json(path / TEACHING_FILE, msgspec.to_builtins(teaching))
    shifts = [np.tile(np.multiply(cell, tile.shape[1::-1]), 2) for cell in np.ndindex(columns, rows)]
    boxes = np.concatenate([image.instances.boxes * scale + shift for shift in shifts])
    return np.random.default_rng(0).permutation(boxes[(boxes[:, 2:] < SIZE[::-1]).all(axis=1)])[:BIRDS]


def add_model(path: Path, boxes: np.ndarray) -> None:
    angles = np.linspace(0, 2 * np.pi, 45, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    ellipses = [(box[:2] + box[2:] + circle * (box[2:] - box[:2])) / 2 for box in boxes]
    birds = Instances.of(SIZE, [0] * len(boxes), [Mask.from_polygons([one], SIZE) for one in ellipses])
    disputed = np.arange(len(boxes)) % 10 == 0
    write_model_birds(path, NAME, replace(birds, scores=np.ones(len(boxes))), disputed)
    doubt = FrameDoubt(NAME, 0.1, int(disputed.sum()), len(boxes), held_out=False)
    verdict = Verdict(round=1, ready=False, summary="", frames=(doubt,), bird_px=100, marks_digest="")
    write_json(path / VERDICT_FILE, msgspec.to_builtins(verdict))


def time_clicks(page: Page, boxes: np.ndarray, title: str) -> None:
    canvas = page.locator(".viewer:not(.loading) > canvas[data-view]")
    scale, left, top = json.loads(canvas.get_attribute("data-view"))
    place = canvas.bounding_box()
    waits_ms = []
    start = time.process_time()
    # With Shift, a click adds a bird even where there is one.
    page.keyboard.down("Shift")
    for x, y in (boxes[:, :2] + boxes[:, 2:]) / 2:
        page.evaluate(TIME_NEXT_CLICK)
        page.mouse.click(place["x"] + left + x * scale, place["y"] + top + y * scale)
        waits_ms.append(page.evaluate("() => window.waited"))
    page.keyboard.up("Shift")
    cpu_ms = 1000 * (time.process_time() - start) / len(boxes)
    print(
        f"Click to outline, {title}: median {np.median(waits_ms):.0f} ms, longest {max(waits_ms):.0f} ms; "
        f"{cpu_ms:.0f} ms of the server's CPU"
    )


def time_moves(page: Page) -> None:
    devtools = page.context.browser.new_browser_cdp_session()

    def browser_cpu_s() -> float:
        return sum(
            process["cpuTime"] for process in devtools.send("SystemInfo.getProcessInfo")["processInfo"]
        )

    costs_ms = []
    for title in "with its birds", "with the birds hidden":
        start = browser_cpu_s()
        times_ms = page.evaluate(TIME_MOVES)
        costs_ms.append(1000 * (browser_cpu_s() - start) / len(times_ms))
        print(
            f"Zoom and pan, {title}: {1000 / np.mean(times_ms):.0f} pictures a second, "
            f"longest wait {max(times_ms):.0f} ms; {costs_ms[-1]:.1f} ms of the browser's CPU for each"
        )
        page.keyboard.press("h")
    print(f"The birds make a picture cost {costs_ms[0] / costs_ms[1]:.1f} times as much.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--clicks", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        run = TeachingFolder(arguments.keep or Path(scratch))
        boxes = make_run(arguments.labels, run.path)
        print(f"{len(boxes)} birds, about {np.median((boxes[:, 2:] - boxes[:, :2]).max(1)):.0f} px long")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1536, "height": 730})
        page.set_default_timeout(300_000)
        with review(run.path, port=0, browser=False, wait=False) as server, browser:
            with page.expect_response("**/prepare?*"):
                page.goto(server.url)
            # The buttons for zooming lie over the bottom of the frame.
            clicked = boxes[boxes[:, 3] < 0.85 * SIZE.height][: 3 * arguments.clicks].reshape(3, -1, 4)
            time_clicks(page, clicked[0], "before the first teaching")
            add_model(run.path, boxes)
            page.get_by_role("button", name="Doubtful D").wait_for()
            time_clicks(page, clicked[1], "among a model's birds")
            time_moves(page)
            with page.expect_response("**/change?*"):
                page.keyboard.press("c")
            time_clicks(page, clicked[2], "in a fully checked frame")


if __name__ == "__main__":
    main()
