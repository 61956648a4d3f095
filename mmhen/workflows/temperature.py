"""`mmhen temperature`."""

import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath

from mmhen.analysis.episodes import AlertRules
from mmhen.errors import InputError
from mmhen.io.files import refuse_foreign_folder, write_json
from mmhen.io.labels import read_labels
from mmhen.io.media import is_footage
from mmhen.io.readings import PLAN, VERSION, Shelf, read_parts, write_plan
from mmhen.io.thermal import ThermalOptions
from mmhen.io.video import is_video, video_info
from mmhen.io.zones import read_zones
from mmhen.progress import notice, progress_bar
from mmhen.runtime.scale import ScaleWatch
from mmhen.structures import Detector, Instances, ThermalFrame
from mmhen.workflows.temperature_cages import read_cages
from mmhen.workflows.temperature_inputs import (
    MARKER,
    batches,
    describe,
    find_files,
    labelled_file,
    match_labels,
    without_pictures_of_matrices,
)
from mmhen.workflows.temperature_jobs import Job, Measuring, ModelChoice, measure_job
from mmhen.workflows.temperature_results import REPORT, ResultWriter, Temperatures
from mmhen.workflows.temperature_resume import check_resume, fingerprint, settings_of

READINGS, NEW_READINGS = "readings", "readings.new"
_MANY_FRAMES = 5000


def temperature(
    model: Path | str | Detector | None,
    inputs: Sequence[Path | str],
    out: Path | str,
    *,
    labels: Sequence[Path | str] | Path | str = (),
    recordings: Path | str | None = None,
    zones: Path | str | None = None,
    start: datetime | None = None,
    interval_s: float | None = None,
    sample_fps: float | None = None,
    margin: float | None = None,
    groups: Sequence[str] = (),
    skip: Sequence[str] = (),
    thermal: ThermalOptions | None = None,
    rules: AlertRules | None = None,
    threshold: float | None = None,
    tile: bool = False,
    scale: float | None = None,
    class_attribute: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    runtime: str | None = None,
) -> Temperatures:
    """Measure each bird in thermal files, and write `temperatures.csv`, `alerts.csv` and `report.html`.

    The masks come from `model` or, where that is None, from `labels`; then `inputs` may be empty, for the
    labelled images themselves. `zones` are the cages, `start` is the clock time of a lone file, and
    `interval_s` the time between stills that have no clock. `groups` and `skip` name the classes that are
    huddles, and that are no birds. `resume` goes on from the readings in `out`, so other `rules` or another
    sheet cost no second pass. A file that gives no temperatures does not stop the others: see `problems`.
    """
    out, paths, rules = Path(out), tuple(map(Path, inputs)), rules or AlertRules()
    label_paths = [Path(labels)] if isinstance(labels, str | Path) else list(map(Path, labels))
    sheet, zones = (Path(path) if path else None for path in (recordings, zones))
    measuring = Measuring(
        thermal or ThermalOptions(), sample_fps, margin, threshold, tuple(groups), tuple(skip)
    )
    choice = ModelChoice(Path(model), tile, scale, device, runtime) if isinstance(model, str | Path) else None
    detector = None if isinstance(model, str | Path) else model
    _check_options(
        measuring, interval_s, model is not None, bool(label_paths), bool(tile or scale or runtime)
    )
    if resume and overwrite:
        raise InputError(
            "--resume and --overwrite: one keeps the earlier readings and one replaces them. Give one."
        )
    if (out / MARKER).is_file() and not (resume or overwrite):
        raise InputError(
            f"{out}: already exists. Pass --resume to use its readings, or --overwrite to replace it."
        )
    given = (
        *paths,
        *label_paths,
        *filter(None, (sheet, zones, choice.path if choice else None, measuring.thermal.calibrate)),
    )
    refuse_foreign_folder(out, resume or overwrite, MARKER, given)

    done = Temperatures(out)
    if label_paths:
        files, drawn, classes = _labelled(label_paths, paths, class_attribute, (sheet, zones), done)
    elif paths:
        files, drawn, classes = without_pictures_of_matrices(find_files(paths, (sheet, zones))), {}, ()
    else:
        raise InputError("No footage was given. Name thermal images, videos or folders after the model.")
    sources = describe(files, sheet, zones, start, interval_s)
    for path in {source.zones for source in sources.values() if source.zones}:
        read_zones(path, None)

    # Earlier readings stay until the new ones are known to hold temperatures.
    replacing = (overwrite and (out / READINGS).exists()) or (resume and (out / NEW_READINGS).exists())
    store = out / (NEW_READINGS if replacing else READINGS)
    jobs = [
        Job(
            Shelf(store / f"{number:05}"),
            {name: files[name] for name in names},
            measuring,
            sources[names[0]].zones,
            choice,
            {name: drawn[name] for name in names if name in drawn},
            classes,
        )
        for number, names in enumerate(batches(sources))
    ]
    shelves = {name: job.shelf for job in jobs for name in job.files}
    settings, prints = (
        settings_of(measuring, choice, drawn, classes, sources),
        {n: fingerprint(files[n]) for n in files},
    )
    if resume and (store / PLAN).is_file():
        check_resume(store, settings, prints, shelves)
    else:
        shutil.rmtree(store, ignore_errors=True)
    if pending := [job for job in jobs if job.shelf.problems is None]:
        detector = detector or (choice.load() if choice else None)
        _check_classes(measuring, detector.classes if detector else classes)
        write_json(out / MARKER, {"format": "mmhen temperatures", "version": VERSION})
        write_plan(store, settings, prints)
        _measure(pending, detector)

    if not _note_problems(jobs, done):
        shutil.rmtree(store)
        if list(out.iterdir()) == [out / MARKER]:
            (out / MARKER).unlink()
            with suppress(OSError):
                out.rmdir()
        raise InputError(*done.problems)
    if replacing:
        (out / REPORT).unlink(missing_ok=True)
        shutil.rmtree(out / READINGS, ignore_errors=True)
        store.rename(out / READINGS)
        shelves = {name: Shelf(out / READINGS / shelf.folder.name) for name, shelf in shelves.items()}

    method = [("Masks", str(choice.path) if choice else ", ".join(map(str, label_paths)) or "a detector")]
    method += [(key, str(value)) for key, value in settings.items() if key.startswith("--") and value]
    cages = read_cages(sources, shelves, rules, measuring.thermal.reference is not None)
    ResultWriter(done, sources, measuring.thermal, rules).write(cages, method)
    return done


def _check_options(
    measuring: Measuring, interval_s: float | None, model: bool, labels: bool, tiled: bool
) -> None:
    problems = [
        f"{option} {value:g}: give a number above 0."
        for option, value in (("--sample-fps", measuring.sample_fps), ("--interval", interval_s))
        if value is not None and not 0 < value < math.inf
    ]
    if measuring.margin is not None and not 0 <= measuring.margin < 1000:
        problems.append(f"--margin {measuring.margin:g}: give a number of pixels, from 0.")
    if measuring.threshold is not None and not 0 < measuring.threshold <= 1:
        problems.append(
            f"--threshold {measuring.threshold:g}: is not a score. Give a number above 0, up to 1."
        )
    if model == labels:
        problems.append("The masks come from a MODEL or from --labels. Give one of the two.")
    elif labels and (tiled or measuring.threshold):
        problems.append(
            "--tile, --scale, --runtime and --threshold: are for a model. Leave them out with --labels."
        )
    if problems:
        raise InputError(*problems)


def _check_classes(measuring: Measuring, classes: Sequence[str]) -> None:
    stated = [("--group", name) for name in measuring.groups] + [("--skip", name) for name in measuring.skip]
    if unknown := [f"{option} {name}" for option, name in stated if name not in classes]:
        raise InputError(*(f"{place}: is no class. Choose from {', '.join(classes)}." for place in unknown))


def _labelled(
    label_paths: list[Path],
    inputs: Sequence[Path],
    class_attribute: str | None,
    others: Sequence[Path | None],
    done: Temperatures,
) -> tuple[dict[str, Path], dict[str, Instances], tuple[str, ...]]:
    """The files that have labels, their birds, and the classes."""
    labels = read_labels(label_paths, class_attribute=class_attribute)
    if inputs:
        found = find_files(inputs, [*others, *label_paths])
        images = match_labels(labels, found)
        files = {name: found[name] for name in images}
        if not files:
            raise InputError(
                f"{label_paths[0]}: labels none of the inputs. Give each the name of its labelled image."
            )
        frames = {path.with_suffix("") for path in files.values()}
        if unlabelled := [name for name, path in found.items() if path.with_suffix("") not in frames]:
            done.notes.append(
                f"Files without labels were left out: {len(unlabelled)}, such as {unlabelled[0]}."
            )
    else:
        images, files, names = {}, {}, {image.name for image in labels.images}
        for image in labels.images:
            if (path := labelled_file(image, label_paths)) is None:
                done.problems.append(
                    f"{image.name}: the image is missing. Put it beside its labels, or give it as an input."
                )
                continue
            name = PurePosixPath(image.name).with_suffix(path.suffix).as_posix()
            name = image.name if name in names else name
            names.add(name)
            images[name], files[name] = image, path
        if not files:
            raise InputError(*done.problems)
    if films := [name for name in files if is_footage(files[name])]:
        done.notes.append(
            f"The labels of {films[0]} stand still in all its frames. Birds that move need a model."
        )
    return files, {name: image.instances for name, image in images.items()}, labels.classes


def _measure(jobs: Sequence[Job], detector: Detector | None) -> None:
    card = getattr(detector, "card", None)
    watch = ScaleWatch(card, getattr(detector, "scale", None)) if card else None
    with progress_bar() as bar:
        task = bar.add_task("Measuring")

        def on_frame(frame: ThermalFrame, birds: Instances) -> None:
            bar.advance(task)
            if watch:
                watch.see(frame.name, birds)

        for number, job in enumerate(jobs, 1):
            total = _frames(job)
            if (
                number == 1
                and len(job.files) == 1
                and (total or 0) > _MANY_FRAMES
                and not job.measuring.sample_fps
            ):
                notice(
                    "Every frame is measured. Alerts need only one in 10 s: --sample-fps 0.1 is much quicker."
                )
            bar.reset(task, description=f"{number} of {len(jobs)}: {next(iter(job.files))}")
            bar.tasks[0].total = total
            measure_job(job, detector, on_frame)
    if watch:
        watch.finish()


def _frames(job: Job) -> int | None:
    path, fps = next(iter(job.files.values())), job.measuring.sample_fps
    if not is_video(path):
        return None if is_footage(path) else len(job.files)
    try:
        info = video_info(path)
    except InputError:
        return None
    return math.ceil(info.duration_s * min(fps or math.inf, info.fps)) or None


def _note_problems(jobs: Sequence[Job], done: Temperatures) -> bool:
    """Name each file that gave no temperatures, or broke off. False if none gave any."""
    any_measured = False
    for job in jobs:
        reasons: dict[str, str] = {}
        measured: set[str] = set()
        for part in job.shelf.parts:
            views = read_parts([part])[0]
            measured |= set(views.file_name[views.method != ""])
            reasons = dict(zip(views.file_name, views.note, strict=True)) | reasons
            if len(measured) == len(job.files):
                break
        any_measured |= bool(measured)
        problems = job.shelf.problems or {}
        for name, path in job.files.items():
            no_temperatures = [f"{path}: has no temperatures: {reasons.get(name, 'it holds no frame.')}"]
            done.problems += problems.get(name, [] if name in measured else no_temperatures)
    return any_measured
