"""The short route in `mmhen demo`: from video of a simulated trial to its corrected report."""

from pathlib import Path

from mmhen.behaviour.folder import CLIP_LABELS
from mmhen.io.tables import write_rows
from mmhen.jobs.output_folder import OutputFolder
from mmhen.progress import notice
from mmhen.simulate.ethogram_pen import EthogramPen
from mmhen.simulate.pen_files import film_pen
from mmhen.structures import Size
from mmhen.teach.birds.folder import EXPORT
from mmhen.workflows.analyze import analyze
from mmhen.workflows.demo import TRIAL, DemoOptions, person
from mmhen.workflows.teach_behaviours import teach_behaviours
from mmhen.workflows.teach_birds import teach_birds

PENS = 6
HENS = 20
SIZE = Size(384, 448)
VIDEO_S = 30
VIDEO_FPS = 10
TEACHING_FRAMES = 8
TEACHING_STEPS = 300
_DUSTBATHING = {"control": 1, "dust bath": 8}
"""For each treatment, how many times as often as usual a hen chooses to dustbathe."""


def run_trial(folder: OutputFolder, options: DemoOptions) -> None:
    trial = folder.path / TRIAL
    results = trial / "results"
    classifier = trial / "hens.classifier"

    notice(f"The short route, 1 of 5: simulating {PENS} pens in two treatments. No real bird is shown.")
    pens = _simulate_trial(folder)

    notice("The short route, 2 of 5: teaching a model from ten marked birds (mmhen teach birds).")
    taught = teach_birds(
        trial / "footage",
        examples=trial / "examples",
        out=trial / "hens",
        frames=TEACHING_FRAMES,
        steps=TEACHING_STEPS,
        resume=not options.overwrite,
        overwrite=options.overwrite,
        device=options.device,
    )

    notice("The short route, 3 of 5: finding and following every bird (mmhen analyze).")
    model = taught.path / EXPORT
    analyze(model, recordings=trial / "sheet.csv", out=results, sample_fps=5, report=False, overwrite=True)

    notice("The short route, 4 of 5: teaching six behaviours from named clips (mmhen teach behaviours).")
    # A real person may have named more clips since the last demo.
    if not (results / CLIP_LABELS).exists():
        person.name_clips(pens, results)
    teach_behaviours(results, classifier, overwrite=True)

    notice("The short route, 5 of 5: measuring behaviour, and correcting it by scans (mmhen analyze).")
    analyze(results, out=results, classifier=classifier, scans=trial / "scans.csv", overwrite=True)


def _simulate_trial(folder: OutputFolder) -> dict[str, EthogramPen]:
    """Write the videos and their sheet, and the marks and scans that a person would make."""
    pens = {}
    rows = []
    for number in range(1, PENS + 1):
        treatment = list(_DUSTBATHING)[(number - 1) % len(_DUSTBATHING)]
        name = str(number)
        pens[name] = EthogramPen(SIZE, number, VIDEO_S, HENS, dustbathing=_DUSTBATHING[treatment])
        video = Path("footage", f"pen{name}.mp4")
        rows.append((video.as_posix(), name, str(HENS), treatment))
        if not (folder.path / TRIAL / video).exists():
            with folder.updating() as new:
                for _ in film_pen(pens[name], new / TRIAL / video, VIDEO_FPS):
                    pass
    with folder.updating() as new:
        write_rows(new / TRIAL / "sheet.csv", ("file", "pen", "birds", "treatment"), rows)
        person.mark_birds(pens, new / TRIAL / "examples")
        person.make_scans(pens, new / TRIAL / "scans.csv")
    return pens
