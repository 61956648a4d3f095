"""`mmhen demo`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmhen.evaluation.scorer import Scores, score
from mmhen.imaging.draw import draw_instances
from mmhen.io.files import write_json, write_text
from mmhen.io.image import write_image
from mmhen.io.labels import load_pixels
from mmhen.io.partials import refuse_foreign_folder
from mmhen.io.simulated import MARKER
from mmhen.progress import notice
from mmhen.workflows.demo.behaviour import demo_behaviour
from mmhen.workflows.demo.temperature import demo_temperature
from mmhen.workflows.predict import predict
from mmhen.workflows.simulate import simulate_cage_video, simulate_cages
from mmhen.workflows.test import predict_split
from mmhen.workflows.train import train

STEPS = 450
FRAMES = (160, 12, 24)
VIDEO_S = 8


@dataclass(frozen=True)
class Demo:
    folder: Path
    scores: Scores


def demo(
    out: Path | str = "work_dirs/demo",
    *,
    steps: int = STEPS,
    weights: str | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> Demo:
    """Simulate thermal footage of caged hens, train and test the default model, and analyse the footage.

    Called again on the folder of an interrupted demo, it goes on from there.
    """
    out = Path(out)
    finished = (out / "scores.json").exists()
    refuse_foreign_folder(out, overwrite or not finished, MARKER)
    write_text(out / MARKER, "Everything in this folder is simulated. No real bird is shown.\n")
    (out / "scores.json").unlink(missing_ok=True)

    notice("1 of 6: simulating thermal footage of caged hens. No real bird is shown.")
    data = simulate_cages(out / "data", FRAMES, overwrite=True)
    video = simulate_cage_video(out / "cage.mp4", seconds=VIDEO_S, overwrite=True)

    notice("2 of 6: training the default model on a short schedule.")
    options = {"train_cfg.max_iters": steps, "train_cfg.val_interval": max(1, steps // 3)}
    run = train(
        data=data,
        work_dir=out / "run",
        weights=weights,
        cfg_options=options,
        resume=not overwrite,
        overwrite=overwrite,
        device=device,
    )

    notice("3 of 6: testing it on cages that it has not seen.")
    found = predict_split(run.folder, device=device)
    scores = score(found.truth, found.predictions, found.threshold, ms_per_image=found.ms_per_image)

    notice("4 of 6: drawing its predictions.")
    predict(run.folder, [video], out / "predictions", overwrite=True, device=device)
    pairs = []
    for image in found.truth.images[::8]:
        pixels = load_pixels(image)
        birds = found.predictions[image.name].above(found.threshold)
        pairs.append(np.vstack([pixels, draw_instances(pixels, birds, found.truth.classes)]))
    write_image(out / "predictions.png", np.hstack(pairs))

    notice("5 of 6: measuring huddles in the cage, and preening in a simulated pen.")
    demo_behaviour(run.folder, video, out, device)

    notice("6 of 6: taking the temperatures of a cage in which one hen runs a fever.")
    demo_temperature(run.folder, out, device)
    write_json(out / "scores.json", scores.to_json(), indent=2)
    return Demo(out, scores)
