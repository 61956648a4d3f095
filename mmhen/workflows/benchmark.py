"""`mmhen benchmark`."""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from mmhen.errors import InputError
from mmhen.inference.exported import ExportedModel
from mmhen.inference.model import Model, map_in_order
from mmhen.inference.spec import with_tiling
from mmhen.inference.tiled import TiledModel
from mmhen.io.image import read_image
from mmhen.io.results import ResultEntry, write_results
from mmhen.io.video.reader import is_video, read_video
from mmhen.progress import with_progress
from mmhen.recordings.media import find_media
from mmhen.structures import Frame, Instances, Size
from mmhen.workflows.models import load_model

STAGE_FRAMES = 20


@dataclass(frozen=True)
class Benchmark:
    runtime: str
    workers: int
    frames: int
    birds_per_frame: float
    frames_per_s: float
    """From files to written results, with the stages overlapping as in `predict`."""
    stage_ms: dict[str, float]
    """A frame's mean time in each stage, on one worker."""
    peak_bytes: int


def benchmark(
    model: Path | str,
    inputs: Sequence[Path | str],
    *,
    frames: int = 100,
    tile: bool = False,
    scale: float | None = None,
    device: str | None = None,
    runtime: str | None = None,
) -> Benchmark:
    """Time a model on `frames` frames of the inputs, which are repeated if they are fewer."""
    if frames < 1:
        raise InputError(f"--frames {frames}: give 1 or more.")
    files = find_media(list(map(Path, inputs)))
    loaded = load_model(model, device=device, runtime=runtime, parallel=True)
    detector = with_tiling(loaded, tile, scale)
    counts: list[int] = []

    def find(read: Callable[[], Frame]) -> ResultEntry:
        frame = read()
        birds = detector.detect(frame)
        counts.append(len(birds))
        return ResultEntry(frame.name, birds)

    # The first frames compile the graph, and are not timed.
    list(map_in_order(find, islice(_readers(files), 2 * detector.workers), detector.workers))
    counts.clear()
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.json"
        start = time.perf_counter()
        entries = map_in_order(find, islice(_readers(files), frames), detector.workers)
        write_results(results, with_progress(entries, "Timing", frames), detector.classes)
        seconds = time.perf_counter() - start
        stage_ms = _time_stages(detector, _readers(files), min(frames, STAGE_FRAMES), results)
    name = loaded.runtime if isinstance(loaded, ExportedModel) else "torch"
    return Benchmark(
        name, detector.workers, frames, sum(counts) / frames, frames / seconds, stage_ms, _peak_bytes()
    )


def _readers(files: dict[str, Path]) -> Iterator[Callable[[], Frame]]:
    """Without end. An image is read by whoever calls; a video must be decoded in order, so here."""
    while True:
        for name, path in files.items():
            if is_video(path):
                yield from (partial(replace, frame) for frame in read_video(path))
            else:
                yield partial(_read, name, path)


def _read(name: str, path: Path) -> Frame:
    return Frame(name, read_image(path))


def _time_stages(
    detector: Model | TiledModel, readers: Iterator[Callable[[], Frame]], frames: int, results: Path
) -> dict[str, float]:
    stage_ms: dict[str, float] = defaultdict(float)

    def timed(stage: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        outcome = work(*arguments)
        stage_ms[stage] += 1000 * (time.perf_counter() - start) / frames
        return outcome

    entries = []
    for _ in range(frames):
        frame = timed("read", lambda: next(readers)())
        birds: Instances
        if isinstance(detector, ExportedModel):
            outputs = timed(
                "network", detector.network, timed("scale", detector.fit, frame.pixels), detector.threshold
            )
            birds = timed("masks", detector.paste, outputs, Size(*frame.pixels.shape[:2]))
        else:
            birds = timed("model", detector.detect, frame)
        entries.append(ResultEntry(frame.name, birds))
    timed("write", write_results, results, entries, detector.classes)
    return dict(stage_ms)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
