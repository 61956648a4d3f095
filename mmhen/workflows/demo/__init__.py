"""`mmhen demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mmhen.inference.options import DeviceOptions
from mmhen.io.simulated import MARKER
from mmhen.jobs.manifest import FolderKind, Manifest, released_files
from mmhen.jobs.options import OverwriteOptions
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import Count, PathLike, option, workflow

if TYPE_CHECKING:
    from mmhen.evaluation.scores import Scores

SCORES = "scores.json"
_RELEASED_FILES = (MARKER, SCORES, "cage.mp4", "simulated_fever.mp4", "predictions.png")
_RELEASED_PEN = ("pen/pen.mp4", "pen/true_boxes.txt", "pen/zones.json")


def _read_released(folder: Path) -> Manifest | None:
    files = released_files(folder, SCORES, _RELEASED_FILES + _RELEASED_PEN)
    return Manifest(files=files) if MARKER in files else None


_DEMO = FolderKind("demo", SCORES, _read_released)


class DemoOptions(DeviceOptions, OverwriteOptions):
    out: PathLike = option("The folder to write.", default="work_dirs/demo", kw_only=False)
    steps: Count = option("Training steps. Fewer are quicker, and more give a better model.", default=450)
    weights: str | None = option("Without internet: a MobileNetV4 file, or none for random.", default=None)


@dataclass(frozen=True)
class Demo:
    folder: Path
    scores: "Scores"


@workflow(DemoOptions)
def demo(options: DemoOptions) -> Demo:
    """Simulate thermal footage of caged hens, train and test the default model, and analyse the footage.

    Called again on the folder of an interrupted demo, it continues from there.

    Returns:
        The folder, and the model's scores on simulated cages.

    Example:
        >>> demo("work_dirs/demo").scores.estimate("segm_AP")  # doctest: +SKIP
    """
    from mmhen.workflows.demo.steps import run_steps

    resume = not options.overwrite and not Path(options.out, SCORES).exists()
    with OutputFolder(options.out, _DEMO, resume=resume, overwrite=options.overwrite) as folder:
        return Demo(folder.path, run_steps(folder, options))
