"""Measures how fast a model runs."""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from mmhen.errors import InputError
from mmhen.inference.exported import ExportedModel
from mmhen.inference.frames import FrameSource
from mmhen.inference.loop import DetectionLoop
from mmhen.inference.model import Predictor
from mmhen.io.results import ResultEntry, write_results
from mmhen.io.video.reader import is_video
from mmhen.progress import with_progress
from mmhen.structures import Frame, Instances, Size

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
    cpu_ms: float
    """The processor time of all workers for each frame. Other programs change it less than the rate."""


def time_model(detector: Predictor, files: dict[str, Path], frames: int) -> Benchmark:
    counts: list[int] = []

    def find_birds(count: int) -> Iterator[ResultEntry]:
        for found in DetectionLoop(detector).run_stills(islice(_readers(files, detector), count)):
            if isinstance(found, InputError):
                raise found
            assert found.birds is not None
            counts.append(len(found.birds))
            yield ResultEntry(found.frame.name, found.birds)

    # The first frames compile the graph, and are not timed.
    list(find_birds(2 * detector.workers))
    counts.clear()
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.json"
        start = time.perf_counter()
        start_cpu = time.process_time()
        write_results(results, with_progress(find_birds(frames), "Timing", frames), detector.classes)
        seconds = time.perf_counter() - start
        cpu_ms = 1000 * (time.process_time() - start_cpu) / frames
        stage_ms = _time_stages(detector, _readers(files, detector), min(frames, STAGE_FRAMES), results)
    runtime = getattr(getattr(detector, "model", detector), "runtime", "torch")
    birds_per_frame = sum(counts) / frames
    return Benchmark(
        runtime, detector.workers, frames, birds_per_frame, frames / seconds, stage_ms, _peak_bytes(), cpu_ms
    )


def first_frames(files: dict[str, Path], detector: Predictor) -> Iterator[Frame]:
    return (read() for read in _readers(files, detector))


def _readers(files: dict[str, Path], detector: Predictor) -> Iterator[Callable[[], Frame]]:
    """Without end. An image is read by the caller. A video must be decoded in order, so it is read here."""
    source = FrameSource.for_model(detector)
    while True:
        for name, path in files.items():
            if is_video(path):
                yield from (partial(replace, frame) for frame in source.footage(path, name))
            else:
                yield partial(source.still, path, name)


def _time_stages(
    detector: Predictor, readers: Iterator[Callable[[], Frame]], frames: int, results: Path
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
