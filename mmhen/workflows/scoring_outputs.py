"""The files that `mmhen test` writes on request: predictions, pictures and a folder of scores."""

from contextlib import ExitStack
from pathlib import Path
from typing import cast

import numpy as np

from mmhen.evaluation.options import TestOptions
from mmhen.evaluation.predictions import SplitPredictions
from mmhen.evaluation.scores import Scores
from mmhen.imaging.draw import draw_instances
from mmhen.io.files import write_json
from mmhen.io.image import write_image
from mmhen.io.labels.assemble import COCO_IDS
from mmhen.io.labels.grey_range import load_model_input
from mmhen.io.names import flat_names
from mmhen.io.results import ResultEntry, write_results
from mmhen.jobs.manifest import FolderKind
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.output_folder import OutputFolder
from mmhen.jobs.run import is_run
from mmhen.progress import notice, with_progress

SCORES = "scores.json"
RESULTS = "results.json"
PICTURE_LIST = "pictures.json"
WORK_DIR = FolderKind("test", SCORES)
SHOW_DIR = FolderKind("test show_dir", PICTURE_LIST)


class RequestedOutputs:
    """Making it refuses a place that may not be written. `stack` gets the folders' locks."""

    def __init__(self, options: TestOptions, inputs: list[Path], stack: ExitStack) -> None:
        def enter(path: Path, kind: FolderKind) -> OutputFolder:
            return stack.enter_context(OutputFolder(path, kind, overwrite=options.overwrite, inputs=inputs))

        self._file = OutputFile(Path(options.out), options.overwrite) if options.out else None
        if self._file:
            self._file.check()
        self._work = None
        if options.work_dir:
            work_dir = Path(options.work_dir)
            # MMDetection's users give the folder of the training.
            self._work = enter(work_dir / "test" if is_run(work_dir) else work_dir, WORK_DIR)
        self._show = enter(Path(options.show_dir), SHOW_DIR) if options.show_dir else None

    def write(self, found: SplitPredictions, scores: Scores) -> None:
        if self._work:
            _write_coco_results(self._work.stage.path / RESULTS, found)
            write_json(self._work.stage.path / SCORES, scores.to_json(), indent=1)
            self._work.publish()
            notice(f"Wrote {self._work.path}: {SCORES} and {RESULTS}.")
        if self._show:
            _draw(self._show.stage.path, found)
            self._show.publish()
            notice(f"Wrote {self._show.path}: one picture for each image.")
        if self._file:
            self._file.path.parent.mkdir(parents=True, exist_ok=True)
            with self._file.writing() as temporary:
                if self._file.path.suffix == ".json":
                    _write_coco_results(temporary, found)
                else:
                    from mmhen.engine.dump import dump_results

                    dump_results(temporary, found)
            notice(f"Wrote {self._file.path}")


def _write_coco_results(path: Path, found: SplitPredictions) -> None:
    ids = cast(dict[str, dict], found.truth.info.get(COCO_IDS, {})).get("images", {})
    names = (image.name for image in found.truth.images)
    entries = (ResultEntry(name, found.predictions[name], ids.get(name)) for name in names)
    write_results(path, entries, found.truth.classes)


def _draw(folder: Path, found: SplitPredictions) -> None:
    """As in MMDetection, the labels are on the left and the detections on the right."""
    classes = found.truth.classes
    names = flat_names(image.name for image in found.truth.images)
    for image in with_progress(found.truth.images, "Drawing"):
        pixels = load_model_input(image, None)
        birds = found.predictions[image.name]
        labelled = draw_instances(pixels, image.instances, classes)
        detected = draw_instances(pixels, birds[birds.scores >= found.threshold], classes, scores=True)
        write_image(folder / names[image.name], np.hstack([labelled, detected]))
    write_json(folder / PICTURE_LIST, names, indent=1)
