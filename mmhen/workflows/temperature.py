"""`mmhen temperature`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.inference.spec import ModelSpec, close_models
from mmhen.io.thermal.camera import read_camera
from mmhen.io.thermal.ocr import has_ocr
from mmhen.io.video.rate import with_given_rate
from mmhen.io.video.reader import check_rate_is_needed
from mmhen.jobs.cluster import run_on_worker
from mmhen.jobs.fingerprint import Fingerprint
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import as_paths, workflow
from mmhen.progress import collect_notices
from mmhen.report.model import ModelFacts, facts_of
from mmhen.temperature.batch import Batch, Summary
from mmhen.temperature.folder import TEMPERATURE_FOLDER, fingerprint_of, open_readings, remove_other_readings
from mmhen.temperature.inputs import MARKER, Source
from mmhen.temperature.jobs import measure_batches
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.plan import make_plan
from mmhen.temperature.released import write_record
from mmhen.temperature.report.methods import Method
from mmhen.temperature.results import ResultWriter, Temperatures
from mmhen.temperature.tracks import read_cages
from mmhen.workflows.models import model_spec


@workflow(TemperatureOptions)
@with_given_rate
def temperature(options: TemperatureOptions) -> Temperatures:
    """Measure each bird in thermal files, and write `temperatures.csv`, `alerts.csv` and `report.html`.

    The masks come from `model` or, if that is None, from `labels`. With `resume`, you can try other `rules`
    or another sheet without reading the files again. A file that gives no temperatures does not stop the
    others.

    Returns:
        The counts of frames and readings, the alerts, and the problems of the files that were left out.

    Example:
        >>> from mmhen.io.thermal import ThermalOptions
        >>> bar = ThermalOptions(range=(17.5, 42))
        >>> done = temperature("hens.onnx", "pen1.mp4", "temperatures", thermal=bar)
        >>> done.readings > 0, len(done.alerts)
        (True, 0)
    """
    model = None if options.model is None else model_spec(options.model, options, options.scheduler)
    weights = model.model if model and isinstance(model.model, Path) else None
    given = (options.inputs, options.labels, options.recordings, options.zones, options.thermal.calibrate)
    inputs = [path for paths in (*given, weights) for path in as_paths(paths)]
    with (
        OutputFolder(
            options.out, TEMPERATURE_FOLDER, resume=options.resume, overwrite=options.overwrite, inputs=inputs
        ) as folder,
        collect_notices() as notices,
    ):
        plan = make_plan(options)
        check_rate_is_needed(options.fps, (source.path for source in plan.sources.values()))
        fingerprint = fingerprint_of(options, model, plan)
        batches = open_readings(folder, fingerprint, plan.sources)
        try:
            job_problems = measure_batches(batches, plan, model, options, folder)
            facts = None
            if model:
                facts = run_on_worker(
                    partial(_model_facts, model), options.scheduler, folder.path, "the model"
                )
        finally:
            close_models()

        done = Temperatures(folder.path, notes=plan.notes, problems=plan.problems)
        summaries = {batch: batch.summary() for batch in batches if batch.is_complete}
        done.problems += [problem for summary in summaries.values() for problem in summary.problems]
        done.problems += job_problems
        sources = _without_contradicted_cameras(plan.sources, summaries, done)
        if not any(
            summary.has_temperatures and batch.files.keys() & sources for batch, summary in summaries.items()
        ):
            if not job_problems:
                folder.remove_saved_work(batch.store.folder for batch in batches)
                folder.cancel()
            raise InputError(*done.problems)

        cages = read_cages(sources, summaries, options.rules, options.thermal.reference is not None)
        done.notes += _notes_on_readings(options, summaries)
        regions = {region for summary in summaries.values() for region in summary.regions}
        writer = ResultWriter(done, folder.stage, sources, options.thermal, options.rules, regions)
        cameras = [read_camera(source.path, options.thermal) for source in sources.values()]
        settings = _method_rows(as_paths(weights or options.labels), fingerprint)
        writer.write(cages, Method(options, cameras, facts, settings), notices)
        write_record(folder.stage.path / MARKER, fingerprint, [*done.problems, *done.notices, *done.notes])
        folder.publish()
        remove_other_readings(folder, batches)
    return done


def _model_facts(model: ModelSpec) -> ModelFacts | None:
    return facts_of(model.open())


def _without_contradicted_cameras(
    sources: Mapping[str, Source], summaries: Mapping[Batch, Summary], done: Temperatures
) -> dict[str, Source]:
    """Once a camera's bar contradicts the given range, its frames whose bar cannot be read are wrong too."""
    cameras = {
        sources[name].camera
        for summary in summaries.values()
        for name, problems in summary.failed_files.items()
        if any(problem.option == "range" for problem in problems)
    }
    for camera in sorted(cameras):
        done.notes.append(
            f"{camera} has no temperatures, because its colour bar contradicts {option_name('range')}."
        )
    return {name: source for name, source in sources.items() if source.camera not in cameras}


def _notes_on_readings(options: TemperatureOptions, summaries: Mapping[Batch, Summary]) -> list[str]:
    notes = []
    if options.thermal.range and not options.thermal.palette and not has_ocr():
        notes.append(
            f"{option_name('range')} was used as you gave it. To have it checked against the colour bar, "
            "install OCR: pip install rapidocr onnxruntime."
        )
    if any(summary.has_old_readings for summary in summaries.values()):
        notes.append(
            "Some readings were saved by mmhen 0.1.0, which treated cage bars differently and made fewer "
            f"checks. Pass {option_name('overwrite', True)} to measure them again."
        )
    return notes


def _method_rows(masks: list[Path], fingerprint: Fingerprint) -> list[tuple[str, str]]:
    """The report's table of settings."""
    rows = [("Masks", ", ".join(path.name for path in masks) or "a detector")]
    for name, value in fingerprint.settings.items():
        if value and name not in ("model", "labels", "zones"):
            rows.append((option_name(name), str(value)))
    return rows
