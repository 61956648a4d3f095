"""`mmhen demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mmhen.inference.options import DeviceOptions
from mmhen.io.files import write_json, write_text
from mmhen.io.simulated import MARKER
from mmhen.jobs.manifest import FolderKind, Manifest, released_files
from mmhen.jobs.options import OverwriteOptions
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import Count, PathLike, option, workflow

if TYPE_CHECKING:
    from mmhen.evaluation.scores import Scores

SCORES = "scores.json"
TRIAL = "trial"
_RELEASED_FILES = (MARKER, SCORES, "cage.mp4", "simulated_fever.mp4", "predictions.png")
_RELEASED_PEN = ("pen/pen.mp4", "pen/true_boxes.txt", "pen/zones.json")


def _read_released(folder: Path) -> Manifest | None:
    files = released_files(folder, SCORES, _RELEASED_FILES + _RELEASED_PEN)
    return Manifest(files=files) if MARKER in files else None


_DEMO = FolderKind("demo", SCORES, _read_released)


class DemoOptions(DeviceOptions, OverwriteOptions):
    out: PathLike = option("The folder to write.", default="work_dirs/demo", kw_only=False)
    steps: Count = option(
        "The number of training steps in the papers' route. More steps give a better model.", default=450
    )
    weights: str | None = option(
        "The starting weights, for a computer without internet. Give a MobileNetV4 file, or none for "
        "random weights. The short route needs downloads, so it is then left out.",
        default=None,
    )


@dataclass(frozen=True)
class Demo:
    folder: Path
    scores: "Scores"
    trial: Path | None
    """The folder of the short route, unless that was left out."""


@workflow(DemoOptions)
def demo(options: DemoOptions) -> Demo:
    """Run the short route and the papers' route on simulated footage.

    The short route goes from video of six pens to a report that scans have corrected. The papers' route
    trains and tests a model of caged hens, and takes their temperatures. If the demo is interrupted, call it
    again with the same folder to continue.

    Returns:
        The folder, and the scores of the model of caged hens.

    Example:
        >>> demo("work_dirs/demo").scores.estimate("segm_AP")  # doctest: +SKIP
    """
    from mmhen.workflows.demo.cages import run_cages
    from mmhen.workflows.demo.trial import run_trial

    resume = not options.overwrite and not Path(options.out, SCORES).exists()
    with OutputFolder(options.out, _DEMO, resume=resume, overwrite=options.overwrite) as folder:
        folder.remove([SCORES])
        with folder.updating() as new:
            write_text(new / MARKER, "Everything in this folder is simulated. No real bird is shown.\n")
        trial = None if options.weights else folder.path / TRIAL
        if trial:
            run_trial(folder, options)
        scores = run_cages(folder, options)
        with folder.updating() as new:
            write_json(new / SCORES, scores.to_json(), indent=2)
        return Demo(folder.path, scores, trial)
