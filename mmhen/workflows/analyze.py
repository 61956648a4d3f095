"""`mmhen analyze`."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mmhen.behaviour.folder import DETECTIONS, AnalysisFolder, is_analysis
from mmhen.behaviour.inputs import Inputs, chosen_behaviours, with_zones
from mmhen.behaviour.jobs import DetectionJob, RecordingJob
from mmhen.behaviour.measures import Measures
from mmhen.behaviour.model_source import ModelSource
from mmhen.behaviour.mot_source import MotSource
from mmhen.behaviour.study import Study, compared_column
from mmhen.errors import InputError
from mmhen.inference.spec import model_digest
from mmhen.io.digest import file_digest
from mmhen.io.simulated import is_simulated
from mmhen.io.tables import write_csv
from mmhen.io.video.reader import is_video
from mmhen.jobs.cluster import check_scheduler, map_jobs, run_on_worker
from mmhen.progress import notice
from mmhen.recordings.sheet import read_sheet
from mmhen.structures import Detector, Recording
from mmhen.workflows.analyze_settings import Settings
from mmhen.workflows.models import loaded_model, refuse_to_send

REPORT = "report.html"
Paths = Path | str | Sequence[Path | str]


@dataclass(frozen=True)
class Analysis:
    folder: Path
    budget: pd.DataFrame
    """As in budget.csv."""
    cautions: list[str]
    """What the reader of the figures should know."""
    unreadable: list[str]
    """A line for each file that was passed over."""


def analyze(
    model: Path | str | Detector | None,
    videos: Paths,
    out: Path | str,
    *,
    detections: Paths = (),
    annotate: bool = False,
    report: bool = True,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    runtime: str | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Analysis:
    """Measure behaviour in videos, and write CSV files, tracks and a report to `out`.

    `options` are the fields of `Settings`, such as `birds=30, sample_fps=5`. With `detections` (MOT text),
    `model` is None. `model` may also be an earlier analysis, whose inputs, settings and saved detections are
    taken over. An unreadable file does not stop the others: the result lists it. With `scheduler`, the
    workers of that Dask cluster detect a file each, and then measure a recording each.
    """
    folder = AnalysisFolder(Path(out))
    folder.check_free(resume, overwrite)
    model, paths = Path(model) if isinstance(model, str) else model, _paths(videos)
    if isinstance(model, Path) and is_video(model):
        paths.insert(0, model)
        model = None
    refuse_to_send(model, scheduler)
    check_scheduler(scheduler)
    redone = model if isinstance(model, Path) and is_analysis(model) else None
    in_place = bool(redone and redone.resolve() == folder.path.resolve())
    earlier = AnalysisFolder(redone).summary(in_place) if redone else None
    settings = Settings.of(options, earlier["settings"] if earlier else {})
    sheet = read_sheet(Path(settings.recordings)) if settings.recordings else []
    if earlier and (paths or detections):
        raise InputError(
            f"{model}: is an analysis, and knows its own files. For other files, give the MODEL."
        )
    if earlier:
        inputs = Inputs.of_summary(earlier)
    else:
        inputs = Inputs.given(paths, _paths(detections), model is not None, sheet)
    recordings = _within_cut(inputs.recordings(settings, sheet, scheduler), settings)
    zoned = [with_zones(recording, settings) for recording in recordings]
    recordings = [recording for recording, _ in zoned]
    compared = compared_column(recordings, settings.compare)
    if annotate and not all(clip.video and clip.video.exists() for one in recordings for clip in one.clips):
        raise InputError("--annotate: needs the video. Put it back, or name it beside --detections.")

    source: ModelSource | MotSource
    if model is None or inputs.are_detections:
        source = MotSource.of([clip for recording in recordings for clip in recording.clips], settings)
    else:
        source = ModelSource(
            *_identified(model, earlier), settings, folder.path / DETECTIONS, device, runtime
        )
    job = asdict(replace(settings, recordings=None, zones=None)) | {
        "model": getattr(source, "digest", None),
        "recordings": [_facts(recording) for recording in recordings],
        "zones": [file_digest(recording.zones) for recording in recordings],
        # A resume without them would delete what they have made.
        "annotate": annotate or None,
        "no-report": not report or None,
    }
    sources = [*inputs.files.values(), inputs.video, settings.recordings, *(one.zones for one in recordings)]
    spared = [Path(path) for path in sources if path]
    folder.begin(job, resume, spared)

    with folder.staging() as stage, ExitStack() as stack:
        stack.callback(loaded_model.cache_clear)
        if isinstance(source, ModelSource):
            if redone:
                source.take_over(redone / DETECTIONS)
            elif not (resume or isinstance(model, Path)):
                # Nothing tells whether an object in memory is the model that made them.
                shutil.rmtree(source.folder, ignore_errors=True)
            source = run_on_worker(source.described, scheduler, folder.path, str(source.model))
        behaviours, alone = chosen_behaviours(source.classes, settings.behaviours), len(recordings) == 1
        jobs = [
            RecordingJob(one, source, settings, behaviours, zones, stage, alone, annotate)
            for one, zones in zoned
        ]
        study = Study(_measure(jobs, scheduler, folder.path, inputs.unreadable), compared)
        summary = _summary(study, inputs, settings, source, behaviours)
        for name, parts in study.files().items():
            write_csv(stage.path / f"{name}.csv", parts)
        if report:
            from mmhen.behaviour.report.page import write_behaviour_report

            write_behaviour_report(stage.path / REPORT, study, summary)
        folder.publish(stage, summary, spared)
    return Analysis(folder.path, study.table("budget"), summary["cautions"], inputs.unreadable)


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | Path) else list(map(Path, given))


def _within_cut(recordings: list[Recording], settings: Settings) -> list[Recording]:
    kept = [one for one in recordings if settings.cut.spans(one.start, one.length_s)]
    outside = [
        f"{one.name}: nothing of its {one.length_s:.0f} s"
        + (f" from {one.start}" if one.start else "")
        + " lies between --from and --to."
        for one in recordings
        if one not in kept
    ]
    if not kept:
        raise InputError(*(f"{line} Check the two." for line in outside))
    for line in outside:
        notice(f"{line} It is left out.")
    return kept


def _identified(model: Path | Detector, earlier: dict[str, Any] | None) -> tuple[Path | Detector | None, str]:
    """The model, and what tells it from others without opening it."""
    if earlier is None:
        return model.absolute() if isinstance(model, Path) else model, model_digest(model)
    path, digest = (earlier["model"][key] for key in ("path", "digest"))
    unchanged = path and Path(path).exists() and model_digest(Path(path)) == digest
    return Path(path) if unchanged else None, digest


def _facts(recording: Recording) -> list[Any]:
    clips = [(clip.digest, clip.offset_s) for clip in recording.clips]
    return [recording.name, recording.pen, recording.birds, recording.start, recording.columns, clips]


def _measure(
    jobs: Sequence[RecordingJob], scheduler: str | None, out: Path, unreadable: list[str]
) -> list[Measures]:
    """Adds the problems of single files and recordings to `unreadable`, and goes on with the others."""
    for job in jobs:
        job.counted()  # a wrong exclusion must not wait for the model
    files, failed = [file for job in jobs for file in job.file_jobs()], set()
    for file, error in map_jobs(DetectionJob.run, files, scheduler, out, lambda file: str(file.clip.path)):
        if isinstance(error, InputError):
            if not str(error).startswith(str(file.clip.path)):
                raise error
            unreadable += error.problems
            failed.add(file.clip.path)
    jobs, measured = [replace(job, failed=frozenset(failed)) for job in jobs], []
    for _, result in map_jobs(RecordingJob.run, jobs, scheduler, out, lambda job: job.recording.name):
        if isinstance(result, InputError):
            unreadable += [problem for problem in result.problems if problem not in unreadable]
        else:
            measured.append(result)
    if not measured:
        raise InputError(*unreadable)
    return measured


def _summary(
    study: Study,
    inputs: Inputs,
    settings: Settings,
    source: ModelSource | MotSource,
    behaviours: Sequence[str],
) -> dict[str, Any]:
    model, cautions = None, study.cautions(settings.rule, source.classes)
    if isinstance(source, ModelSource):
        model = source.facts | {"path": source.model if isinstance(source.model, Path) else None}
    else:
        cautions += source.cautions
    return {
        "settings": asdict(settings),
        "model": model,
        "classes": source.classes,
        "behaviours": behaviours,
        "simulated": any(map(is_simulated, {path.parent for path in inputs.files.values()})),
        "inputs": {"files": inputs.files, "video": inputs.video},
        "recordings": [asdict(measures.recording) for measures in study.measures],
        "cautions": cautions,
        "unreadable": inputs.unreadable,
    }
