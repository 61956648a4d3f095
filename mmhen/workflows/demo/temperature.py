"""The step of `mmhen demo` that takes temperatures."""

from datetime import datetime
from pathlib import Path

from mmhen.io.thermal import ThermalOptions
from mmhen.io.video.writer import VideoWriter
from mmhen.progress import with_progress
from mmhen.simulate.cage_footage import RANGE_C, CageCamera
from mmhen.simulate.cage_readings import Fever
from mmhen.structures import Detector
from mmhen.temperature.results import Temperatures
from mmhen.workflows.temperature import temperature

MINUTES = 18
FEVER = Fever(bird=5, start_s=4 * 60, end_s=14 * 60, rise_c=2.0)


def demo_temperature(model: Path | Detector, out: Path, device: str | None = None) -> Temperatures:
    """Film a simulated cage in which one hen runs a fever, and write `out/temperature`.

    `model` has learnt from `simulate_cages`. The bar's range is fixed, so that no OCR is needed.
    """
    camera = CageCamera(seed=7, seconds=60 * MINUTES, fevers=(FEVER,), fixed_range=True)
    video = out / "simulated_fever.mp4"
    with VideoWriter(video, camera.size) as writer:
        for shot in with_progress(camera.shots(), "Simulating a fever", camera.seconds / camera.step_s):
            writer.write(shot.pixels, shot.time_s)
    return temperature(
        model,
        [video],
        out / "temperature",
        start=datetime(2025, 1, 1, 8),
        thermal=ThermalOptions(range=RANGE_C),
        overwrite=True,
        device=device,
    )
