"""The predictions that a run keeps under `predictions/`, in one output folder for each split."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from mmhen import __version__
from mmhen.errors import InputError
from mmhen.evaluation.predictions import SplitPredictions, SplitPredictor
from mmhen.io.digest import digest_of, file_digest
from mmhen.io.files import read_record, write_json
from mmhen.io.labels.dataset import annotation_file, is_dataset
from mmhen.io.results import read_results, write_result_rows
from mmhen.jobs.fingerprint import Fingerprint
from mmhen.jobs.manifest import FolderKind, Manifest, released_files
from mmhen.jobs.output_folder import OutputFolder
from mmhen.structures import LabelSet

VERSION = 1
RESULTS = "results.json"
INFO = "info.json"


class _Info(msgspec.Struct):
    classes: tuple[str, ...]
    threshold: float
    ms_per_image: float
    timed_on: str


def _read_released(folder: Path) -> Manifest | None:
    """If mmhen 0.1.0 was killed between its two files, only the first is there."""
    files = released_files(folder, INFO, [RESULTS, INFO])
    return Manifest(files=files) if files else None


CACHE = FolderKind("test", INFO, _read_released)


def cache_name(
    checkpoint: Path, data: Path, split: str, truth: LabelSet, settings: Sequence[object] = ()
) -> str:
    """The name changes with the model, the labels, the pixels, the settings and the version of mmhen."""
    images = [image.path or image.embedded_in for image in truth.images]
    files = [checkpoint, annotation_file(data, split), *images]
    words = [__version__, str(VERSION), *map(file_digest, files), *map(ascii, settings)]
    if not is_dataset(data):
        words.append(ascii([truth.classes, *((image.name, len(image.instances)) for image in truth.images)]))
    key = digest_of(" ".join(words), 12)
    return f"{split}-{key}"


def cached_predictions(
    path: Path, truth: LabelSet, make_predictor: Callable[[Path | None], SplitPredictor]
) -> SplitPredictions:
    """Read the cache at `path`, or fill it. `make_predictor` takes the folder for the saved work.

    A finished cache is read without a lock, so any number of commands can read it at once.
    """
    if _is_finished(path):
        return _read(path, truth)
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(OutputFolder(path, CACHE, resume=True))
        except InputError as error:
            if error.code != "busy":
                raise
            # Another command is filling it.
            return make_predictor(None).run()
        if _is_finished(path):
            return _read(path, truth)
        folder.begin(Fingerprint({}))
        predictor = make_predictor(folder.work)
        found = predictor.run()
        info = _Info(found.truth.classes, found.threshold, found.ms_per_image, found.timed_on)
        write_result_rows(folder.stage.path / RESULTS, predictor.result_rows())
        write_json(folder.stage.path / INFO, msgspec.structs.asdict(info))
        folder.publish()
    return found


def _is_finished(path: Path) -> bool:
    return (path / INFO).is_file() and (path / RESULTS).is_file()


def _read(path: Path, truth: LabelSet) -> SplitPredictions:
    info = read_record(path / INFO, _Info, VERSION, "Delete its folder, and run the command again.")
    truth = truth.with_classes(info.classes)
    predictions = read_results(path / RESULTS, truth)
    return SplitPredictions(truth, predictions, info.threshold, info.ms_per_image, info.timed_on)
