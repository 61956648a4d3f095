"""Work that is saved as it is done, so that running the same command again continues it."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from mmhen import __version__
from mmhen.errors import InputError, Problem
from mmhen.io.atomic import delete
from mmhen.io.digest import digest_of
from mmhen.jobs.chunks import ChunkStore
from mmhen.jobs.fingerprint import digest_of_json
from mmhen.jobs.output_folder import OutputFolder
from mmhen.structures import LabelledImage, LabelSet

Result = TypeVar("Result")


@contextmanager
def saved_work_in(folder: OutputFolder, depends_on: object) -> Iterator[Path]:
    """Yield the place for a run's saved work. It is named after `depends_on`, which is plain data.

    These commands have no option to resume. Work that was saved with other settings or inputs is deleted,
    and so is the work of a run whose input is refused.
    """
    path = folder.work / digest_of_json([__version__, depends_on], 8)
    delete(*(other for other in folder.work.glob("*") if other != path))
    folder.manifest.write(folder.path)
    try:
        yield path
    except InputError:
        folder.cancel()
        raise


def is_written(path: Path) -> bool:
    """Whether an earlier run wrote this file. A power cut can leave an empty one."""
    return path.is_file() and path.stat().st_size > 0


class SavedSteps:
    """The long steps of one run. They are numbered in order, so every run must take the same steps.

    Args:
        folder: Gets a chunk store for each step. With None, nothing is saved.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._steps_taken = 0

    def run(
        self, count: int, kind: type[Result], compute: Callable[[Sequence[Result]], Iterable[Result]]
    ) -> list[Result]:
        """Return a step's `count` results. `compute` is given those that were saved, and yields the rest."""
        if self._folder is None:
            return list(compute([]))
        self._steps_taken += 1
        store = ChunkStore(self._folder / f"step{self._steps_taken}", ".msgpack")
        results = _read_results(store, kind)
        if (start := len(results)) < count:
            items = zip(compute(results.copy()), range(start + 1, count + 1), strict=True)
            store.fill(items, partial(_write_results, results), start, count)
        return results


def _write_results(results: list[Result], path: Path, items: Iterator[Result], _: float) -> None:
    """Write a chunk, and add its items to `results`."""
    chunk = list(items)
    path.write_bytes(msgspec.msgpack.encode(chunk, enc_hook=_encode_array))
    results += chunk


def _read_results(store: ChunkStore, kind: Any) -> list[Any]:
    """Those before the first chunk that is missing or damaged. Later chunks are deleted."""
    results: list[Any] = []
    for chunk in store.chunks():
        try:
            saved = msgspec.msgpack.decode(chunk.path.read_bytes(), type=list[kind], dec_hook=_decode_array)
        except (msgspec.DecodeError, ValueError):
            saved = []
        if chunk.start == len(results) == chunk.stop - len(saved):
            results += saved
        else:
            delete(chunk.path)
    return results


def _encode_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _decode_array(_: type, encoded: Any) -> np.ndarray:
    dtype, shape, data = encoded
    return np.frombuffer(data, dtype).reshape(shape).copy()


def encode_error(error: InputError) -> str:
    """As ASCII text for a step's result, since a file's name need not be valid Unicode."""
    return json.dumps([problem.to_fields() for problem in error.problems])


def decode_error(text: str) -> InputError:
    return InputError(*map(Problem.from_fields, json.loads(text)))


def labels_digest(labels: LabelSet) -> str:
    """Changes with any label, and with the size or time of any image file. No image is read."""
    images = "".join(map(_image_digest, labels.images))
    return digest_of(ascii((labels.classes, labels.augmented, labels.info)) + images)


def _image_digest(image: LabelledImage) -> str:
    file = image.path or image.embedded_in
    birds = image.instances
    origin = (image.name, image.split, image.group, image.video, image.time_s, image.original, image.cage)
    masks = [mask and (mask.left, mask.top, mask.width, mask.height, mask.counts) for mask in birds.masks]
    arrays = (birds.boxes, birds.labels, birds.ignored, birds.model_labelled)
    text = ascii((origin, file and file_state(file), birds.size, masks))
    return digest_of(text.encode() + b"".join(array.tobytes() for array in arrays))


def file_state(path: Path) -> tuple[int, int, int] | None:
    """Values that change with the file, and that are known without reading it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_mode
