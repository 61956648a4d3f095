"""The papers' route in `mmhen demo`: from labelled thermal frames to scores and temperatures."""

from datetime import datetime
from pathlib import Path

import numpy as np

from mmhen.evaluation.scorer import score
from mmhen.evaluation.scores import Scores
from mmhen.imaging.draw import draw_instances
from mmhen.io.atomic import move
from mmhen.io.image import write_image
from mmhen.io.labels.embedded import load_pixels
from mmhen.io.thermal import ThermalOptions
from mmhen.io.video.writer import VideoWriter
from mmhen.jobs.output_folder import OutputFolder
from mmhen.progress import notice, with_progress
from mmhen.simulate.cage_footage import RANGE_C, CageCamera
from mmhen.simulate.cage_readings import Fever
from mmhen.workflows.analyze import analyze
from mmhen.workflows.demo import DemoOptions
from mmhen.workflows.predict import predict
from mmhen.workflows.simulate import simulate_cage_video, simulate_cages
from mmhen.workflows.temperature import temperature
from mmhen.workflows.test import predict_split
from mmhen.workflows.train import train

FRAMES = (160, 12, 24)
CAGE_VIDEO_S = 8
CAGED_HENS = 11
FEVER_VIDEO_S = 18 * 60
FEVER = Fever(bird=5, start_s=4 * 60, end_s=14 * 60, rise_c=2.0)


def run_cages(folder: OutputFolder, options: DemoOptions) -> Scores:
    out = folder.path
    device = options.device

    notice("The papers' route, 1 of 5: simulating thermal footage of caged hens. No real bird is shown.")
    with folder.updating() as new:
        video = simulate_cage_video(folder.stage.scratch / "cage.mp4", seconds=CAGE_VIDEO_S)
        move(video, new / video.name)
    video = out / video.name
    data = simulate_cages(out / "data", FRAMES, overwrite=True)

    notice("The papers' route, 2 of 5: training the default model on a short schedule (mmhen train).")
    schedule = {"train_cfg.max_iters": options.steps, "train_cfg.val_interval": max(1, options.steps // 3)}
    run = train(
        data=data,
        work_dir=out / "run",
        weights=options.weights,
        cfg_options=schedule,
        resume=not options.overwrite,
        overwrite=options.overwrite,
        device=device,
    ).folder

    notice("The papers' route, 3 of 5: testing it on cages that it has not seen (mmhen test).")
    found = predict_split(run, device=device)
    scores = score(found.truth, found.predictions, found.threshold, ms_per_image=found.ms_per_image)

    notice(
        "The papers' route, 4 of 5: drawing the birds that it finds and measuring huddles (mmhen predict, "
        "analyze)."
    )
    predict(run, video, out / "predictions", overwrite=True, device=device)
    pairs = []
    for image in found.truth.images[::8]:
        pixels = load_pixels(image)
        birds = found.predictions[image.name].above(found.threshold)
        pairs.append(np.vstack([pixels, draw_instances(pixels, birds, found.truth.classes)]))
    with folder.updating() as new:
        write_image(new / "predictions.png", np.hstack(pairs))
    analyze(run, video, out / "huddles", birds=CAGED_HENS, device=device, sample_fps=5, overwrite=True)

    notice("The papers' route, 5 of 5: measuring a cage in which one hen has a fever (mmhen temperature).")
    _measure_fever(folder, run, device)
    return scores


def _measure_fever(folder: OutputFolder, model: Path, device: str | None) -> None:
    """The range of the colour bar is fixed, so that no OCR is needed."""
    camera = CageCamera(seed=7, seconds=FEVER_VIDEO_S, fevers=(FEVER,), fixed_range=True)
    name = "simulated_fever.mp4"
    with folder.updating() as new, VideoWriter(new / name, camera.size) as writer:
        for shot in with_progress(camera.shots(), "Simulating a fever", camera.seconds / camera.step_s):
            writer.write(shot.pixels, shot.time_s)
    temperature(
        model,
        folder.path / name,
        folder.path / "temperature",
        start=datetime(2025, 1, 1, 8),
        thermal=ThermalOptions(range=RANGE_C),
        overwrite=True,
        device=device,
    )
