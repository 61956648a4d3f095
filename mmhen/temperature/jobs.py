"""The slow half of `mmhen temperature`: it measures each batch of files, and saves the readings."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from mmhen.errors import InputError, Problem, option_name
from mmhen.inference.loop import DetectionLoop
from mmhen.inference.scaling.choice import ScaleChoice
from mmhen.inference.scaling.saved import check_fits
from mmhen.inference.spec import ModelSpec
from mmhen.io.thermal import ThermalReader
from mmhen.io.thermal.pictures import check_have_pictures
from mmhen.jobs.cluster import check_scheduler, map_jobs
from mmhen.jobs.notices import saved_notices
from mmhen.jobs.output_folder import OutputFolder, Stage
from mmhen.progress import status, with_progress
from mmhen.structures import Detector, Instances, ThermalFrame
from mmhen.temperature.batch import Batch
from mmhen.temperature.frames import BatchReader, Step, count_frames
from mmhen.temperature.labels import fit_to_frame, points_on_frame
from mmhen.temperature.measure import FrameMeasurer, MeasureOptions
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.plan import Plan
from mmhen.temperature.readings import MAX_CHUNK_BYTES, FrameReadings, write_readings
from mmhen.temperature.regions import Point
from mmhen.temperature.scales import scale_for_batch

CHUNK_FRAMES = 200
_MANY_FRAMES = 5000


@dataclass(frozen=True)
class TemperatureJob:
    title: str
    batch: Batch
    measuring: MeasureOptions
    classes: tuple[str, ...]
    zones: Path | None
    model: ModelSpec | None
    labels: dict[str, Instances]
    """In place of a model: each file's birds."""
    points: dict[str, tuple[Point, ...]]
    stage: Stage
    """Tells a worker whether the command that gave it the job is still running."""
    state_file: Path
    """Holds the reader's state at the end of the last saved chunk."""


def measure_batches(
    batches: Sequence[Batch],
    plan: Plan,
    model: ModelSpec | None,
    options: TemperatureOptions,
    folder: OutputFolder,
) -> list[Problem]:
    """Measure every batch or, on `resume`, what is not saved. Returns why some batches stay incomplete."""
    pending = [batch for batch in batches if not (options.resume and batch.is_complete)]
    # A resumed run repeats what was noticed while the saved readings were made.
    notices = saved_notices(batches[0].store.folder)
    if not pending:
        with notices:
            return []
    try:
        check_scheduler(options.scheduler)
        detector = _open_here(model, plan, options.scheduler) if model else None
        classes = tuple(detector.classes) if detector else plan.classes
        _check_classes(options, classes)
    except InputError:
        if not options.resume:
            folder.cancel()
        raise
    if not options.resume:
        folder.remove_saved_work(batch.store.folder for batch in batches)
    measuring = MeasureOptions.of(options, plan.region_classes)
    jobs = []
    for number, batch in enumerate(pending, 1):
        first = next(iter(batch.files))
        job = TemperatureJob(
            title=f"{number} of {len(pending)}: {first}",
            batch=batch,
            measuring=measuring,
            classes=classes,
            zones=plan.sources[first].zones,
            model=model,
            labels={name: plan.labels[name] for name in batch.files if name in plan.labels},
            points={name: plan.points[name] for name in batch.files if plan.points.get(name)},
            stage=folder.stage,
            state_file=folder.work / f"{batch.store.folder.name}.state",
        )
        jobs.append(job)
    with notices:
        return run_jobs(jobs, detector, options.scheduler, folder.path)


def _open_here(model: ModelSpec, plan: Plan, scheduler: str | None) -> Detector:
    if scheduler:
        # The workers may have a GPU that this machine lacks.
        model = replace(model, options=replace(model.options, device="cpu"))
    detector = model.open()
    if card := getattr(detector, "card", None):
        check_have_pictures((source.path for source in plan.sources.values()), card.grey_range)
    return detector


def _check_classes(options: TemperatureOptions, classes: Sequence[str]) -> None:
    cause = f"is not a class. Choose from {', '.join(classes)}."
    problems = [
        Problem(cause, code="unknown_name", option=option, value=name)
        for option in ("groups", "skip")
        for name in getattr(options, option)
        if name not in classes
    ]
    if problems:
        raise InputError(*problems)


def run_jobs(
    jobs: Sequence[TemperatureJob], detector: Detector | None, scheduler: str | None, out: Path
) -> list[Problem]:
    """Run the jobs here with `detector`, or on a cluster, whose workers open the model themselves."""
    measuring = jobs[0].measuring
    if not measuring.sample_fps and (count_frames(jobs[0].batch, None) or 0) > _MANY_FRAMES:
        quicker = option_name("sample_fps", 0.1)
        status(
            f"Every frame is measured. Alerts need only one frame every 10 s, so {quicker} would be much "
            "faster."
        )
    loop = detection_loop(detector, measuring.threshold)
    work = _run_on_worker if scheduler else partial(run_job, loop=loop)
    problems: list[Problem] = []
    for job, error in map_jobs(work, jobs, scheduler, out, _describe_files):
        if error:
            problems += error.problems
        elif not job.batch.is_complete:
            cause = f"was removed while it was being written. Pass {option_name('resume', True)}."
            problems.append(Problem(cause, code="unfinished", path=job.batch.store.folder, option="resume"))
    loop.finish()
    return list(dict.fromkeys(problems))


def detection_loop(detector: Detector | None, threshold: float | None) -> DetectionLoop:
    """The model is not run on a frame without temperatures."""
    return DetectionLoop(detector, threshold, skip=lambda frame: frame.celsius is None)


def _describe_files(job: TemperatureJob) -> str:
    first, *rest = job.batch.files.values()
    return f"{first} and the {len(rest)} files after it" if rest else str(first)


def _run_on_worker(job: TemperatureJob) -> None:
    loop = _worker_loop(job.model, job.measuring.threshold, job.stage)
    run_job(job, loop)
    loop.finish()


@lru_cache(maxsize=1)
def _worker_loop(model: ModelSpec | None, threshold: float | None, _stage: Stage) -> DetectionLoop:
    """One loop for each command that a worker serves, so that it warns of the birds' size only once."""
    return detection_loop(model.open() if model else None, threshold)


def run_job(job: TemperatureJob, loop: DetectionLoop) -> None:
    """Measure the frames of the batch that no chunk holds."""
    job.stage.check()
    measurer = FrameMeasurer(job.measuring, job.classes, job.zones, len(job.batch.files) == 1)
    grey_range = getattr(getattr(loop.detector, "card", None), "grey_range", None)
    choices: dict[str, ScaleChoice] = {}
    if model := job.model.to_scale() if job.model else None:
        detector, choices = scale_for_batch(model, job.batch, job.measuring.thermal)
        loop = detection_loop(detector, job.measuring.threshold)
    for start, stop in job.batch.store.missing():
        thermal = ThermalReader(job.measuring.thermal, grey_range, job.measuring.sample_fps)
        reader = BatchReader(
            job.batch, thermal, job.state_file, partial(_labelled_birds, job, measurer, choices)
        )
        total = count_frames(job.batch, job.measuring.sample_fps, start)
        steps = _with_detections(with_progress(reader.read(start, stop), job.title, total), loop)
        _measure_and_save(job, measurer, reader, steps, start, stop)


def _measure_and_save(
    job: TemperatureJob,
    measurer: FrameMeasurer,
    reader: BatchReader,
    steps: Iterator[Step],
    start: float,
    stop: float,
) -> None:
    last_frame: Step | None = None
    labelled_frame = _labelled_frame(job)

    def measured() -> Iterator[tuple[FrameReadings, float]]:
        nonlocal last_frame
        for step in steps:
            if step.frame is None or step.birds is None:
                yield FrameReadings(problems=step.problems), step.next_position
            else:
                readings = measurer.measure(step.frame, step.birds, _points(job, step.frame), labelled_frame)
                for view in readings.views:
                    view["facts"] = step.facts
                last_frame = step
                yield readings, step.next_position

    def write(path: Path, items: Iterator[FrameReadings], _start: float) -> None:
        frames = list(items)
        # A worker goes on with its job when the command has been killed. It stops once another run begins.
        job.stage.check()
        write_readings(path, frames)

    def save_state() -> None:
        if last_frame:
            reader.save_state(last_frame)

    job.batch.store.fill(
        measured(), write, start, stop, capacity=CHUNK_FRAMES, weigh=_chunk_weight, after_save=save_state
    )


def _chunk_weight(readings: FrameReadings) -> float:
    """A crowded frame counts as several, so that a chunk stays under an eighth of its limit in bytes."""
    return max(1, CHUNK_FRAMES * readings.approximate_bytes / (MAX_CHUNK_BYTES / 8))


def _with_detections(steps: Iterator[Step], loop: DetectionLoop) -> Iterator[Step]:
    """The same steps in the same order, with the model's birds wherever it ran."""
    waiting: deque[Step] = deque()

    def frames() -> Iterator[ThermalFrame]:
        for step in steps:
            waiting.append(step)
            if step.frame:
                yield step.frame

    for detected in loop.run(frames()):
        while (step := waiting.popleft()).frame is None:
            yield step
        yield step if detected.birds is None else replace(step, birds=detected.birds)
    yield from waiting


def _labelled_frame(job: TemperatureJob) -> ThermalFrame | None:
    """The first frame with temperatures, if the job is a video with labels."""
    if not (job.labels and job.batch.is_footage):
        return None
    (path,) = job.batch.files.values()
    frames = ThermalReader(job.measuring.thermal, None, job.measuring.sample_fps).read(path)
    try:
        return next((frame for frame in frames if frame.celsius is not None), None)
    except InputError:
        return None  # The job's own reading names the fault.


def _points(job: TemperatureJob, frame: ThermalFrame) -> list[Point]:
    if frame.name not in job.points:
        return []
    return points_on_frame(job.points[frame.name], job.labels[frame.name].size, frame.size)


def _labelled_birds(
    job: TemperatureJob, measurer: FrameMeasurer, choices: dict[str, ScaleChoice], frame: ThermalFrame
) -> Instances:
    """The frame's labelled birds, if any. Refuses a frame that the model, labels or zones do not fit."""
    path = job.batch.files[frame.name]
    if frame.name in choices and frame.celsius is not None:
        check_fits(choices[frame.name], path)
    try:
        measurer.zones(frame.size)
    except InputError as error:
        problems = (Problem(problem, code=problem.code, path=path) for problem in error.problems)
        raise InputError(*problems) from error
    if frame.celsius is None or frame.name not in job.labels:
        return Instances.of(frame.size)
    return fit_to_frame(job.labels[frame.name], frame.size, path)
