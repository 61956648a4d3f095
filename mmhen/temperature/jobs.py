"""The slow half of `mmhen temperature`: from videos and batches of stills to saved readings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from uuid import UUID, uuid4

import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.warp import warp_instances
from mmhen.inference.model import map_in_order
from mmhen.inference.scale import ScaleMonitor
from mmhen.io.footage import is_footage
from mmhen.io.thermal import ThermalReader
from mmhen.io.video.reader import is_video, video_info
from mmhen.jobs.cluster import map_jobs
from mmhen.progress import notice, with_progress
from mmhen.structures import Detector, Instances, Size, ThermalFrame
from mmhen.temperature.measure import FrameMeasurer, MeasureOptions
from mmhen.temperature.readings import Outcome, Part, Shelf, read_part
from mmhen.workflows.models import ModelChoice

_MANY_FRAMES = 5000


@dataclass(frozen=True)
class TemperatureJob:
    title: str
    shelf: Shelf
    files: dict[str, Path]
    measuring: MeasureOptions
    classes: tuple[str, ...]
    zones: Path | None = None
    model: ModelChoice | None = None
    labels: dict[str, Instances] = field(default_factory=dict)
    """In place of a model: each file's birds."""


def measure_jobs(
    jobs: Sequence[TemperatureJob], detector: Detector | None, scheduler: str | None, out: Path
) -> list[str]:
    """Fill the jobs' shelves. The lines say why some stay unfinished. A cluster needs no `detector`."""
    if not jobs[0].measuring.sample_fps and (_frame_count(jobs[0]) or 0) > _MANY_FRAMES:
        notice("Every frame is measured. Alerts need only one in 10 s: --sample-fps 0.1 is much quicker.")
    watch = None if scheduler else ScaleMonitor.of(detector)
    here = partial(measure_job, detector=detector, watch=watch)
    work = partial(_on_worker, command=uuid4()) if scheduler else here
    problems: list[str] = []
    for job, error in map_jobs(work, jobs, scheduler, out, _place_of):
        if error:
            problems += error.problems
        elif job.shelf.outcome is None:
            problems.append(f"{job.shelf.folder}: was removed while it was written. Pass --resume.")
    if watch:
        watch.finish()
    return list(dict.fromkeys(problems))


def _place_of(job: TemperatureJob) -> str:
    first, *rest = job.files.values()
    return f"{first} and the {len(rest)} files after it" if rest else str(first)


def _on_worker(job: TemperatureJob, command: UUID) -> None:
    detector = job.model.open() if job.model else None
    watch = _watch_on_worker(job.model, command) if job.model else None
    measure_job(job, detector, watch)
    if watch:
        watch.finish()


@lru_cache(maxsize=1)
def _watch_on_worker(model: ModelChoice, _command: UUID) -> ScaleMonitor | None:
    """A worker warns once in each command that it serves."""
    return ScaleMonitor.of(model.open())


def measure_job(
    job: TemperatureJob, detector: Detector | None = None, watch: ScaleMonitor | None = None
) -> None:
    """Fill the job's shelf, going on after its last saved frame. It ends early once nobody needs it."""
    shelf, problems = job.shelf, dict[str, list[str]]()
    meter = FrameMeasurer(job.measuring, job.classes, job.zones, len(job.files) == 1)

    def is_needed() -> bool:
        # A worker goes on with its job when the command that gave it has been killed.
        return shelf.folder.is_dir() and shelf.outcome is None

    def find(item: tuple[ThermalFrame, Instances]) -> tuple[ThermalFrame, Instances]:
        frame, labelled = item
        if detector and frame.celsius is not None:
            return frame, detector.detect(frame, job.measuring.threshold)
        return frame, labelled

    if not is_needed():
        return
    saved = shelf.parts
    part, number = Part(), len(saved)
    frames = _frames(job, detector, meter, saved, problems)
    for frame, birds in map_in_order(find, frames, getattr(detector, "workers", 1)):
        meter.measure(frame, birds, part)
        if watch and frame.celsius is not None:
            watch.see(frame.name, birds)
        if part.is_full:
            if not is_needed():
                return
            shelf.put(number, part)
            part, number = Part(), number + 1
    if not is_needed():
        return
    if part.frames:
        shelf.put(number, part)
    shelf.finish(_outcome(job, problems))


def _frames(
    job: TemperatureJob,
    detector: Detector | None,
    meter: FrameMeasurer,
    saved: list[Path],
    problems: dict[str, list[str]],
) -> Iterator[tuple[ThermalFrame, Instances]]:
    """Those after the `saved` parts, each with its labelled birds. What cannot be read goes to `problems`.

    The saved frames are read again, since a frame's scale is checked against those before it.
    """
    places, last = {name: place for place, name in enumerate(job.files)}, (-1, 0.0)
    if saved:
        view = read_part(saved[-1])[0].iloc[-1]
        last = places.get(view.file_name, -1), np.nan_to_num(view["frame"])
    grey_range = getattr(getattr(detector, "card", None), "grey_range", None)
    reader = ThermalReader(job.measuring.thermal, grey_range, job.measuring.sample_fps)

    def read() -> Iterator[tuple[ThermalFrame, Instances]]:
        for name, path in job.files.items():
            try:
                for frame in reader.read(path, name):
                    yield frame, _labelled_birds(job, meter, frame)
            except InputError as error:
                problems[name] = list(error.problems)

    for frame, birds in with_progress(read(), job.title, _frame_count(job)):
        if (places[frame.name], frame.index or 0) > last:
            yield frame, birds


def _labelled_birds(job: TemperatureJob, meter: FrameMeasurer, frame: ThermalFrame) -> Instances:
    """Refuses a frame that its labels or zones do not fit."""
    try:
        meter.zones(frame.size)
        if frame.celsius is None or frame.name not in job.labels:
            return Instances.of(frame.size)
        return _fitted(job.labels[frame.name], frame.size)
    except InputError as error:
        raise InputError(*(f"{job.files[frame.name]}: {problem}" for problem in error.problems)) from error


def _fitted(birds: Instances, size: Size) -> Instances:
    """Labels may have been drawn on a scaled copy of the picture."""
    if birds.size == size:
        return birds
    across, down = size.width / birds.size.width, size.height / birds.size.height
    if abs(across / down - 1) > 0.02:
        raise InputError(
            f"is {size.width}×{size.height}, and its labels were drawn on a picture of "
            f"{birds.size.width}×{birds.size.height}. Draw them on the whole picture."
        )
    return warp_instances(birds, np.array([[across, 0, 0], [0, down, 0]]), size)[0]


def _frame_count(job: TemperatureJob) -> int | None:
    path, fps = next(iter(job.files.values())), job.measuring.sample_fps
    if not is_video(path):
        return None if is_footage(path) else len(job.files)
    try:
        info = video_info(path)
    except InputError:
        return None
    return math.ceil(info.duration_s * min(fps or math.inf, info.fps)) or None


def _outcome(job: TemperatureJob, problems: dict[str, list[str]]) -> Outcome:
    parts, reasons, measured = job.shelf.parts, dict[str, str](), set[str]()
    for views, _ in map(read_part, parts):
        measured |= set(views.file_name[views.method != ""])
        reasons = dict(zip(views.file_name, views.note, strict=True)) | reasons
        if len(measured) == len(job.files):
            break
    lines = {
        name: [f"{path}: has no temperatures: {reasons.get(name, 'it holds no frame.')}"]
        for name, path in job.files.items()
        if name not in measured
    }
    return Outcome(len(parts), bool(measured), lines | problems)
