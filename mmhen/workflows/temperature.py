"""`mmhen temperature`."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path

from mmhen.errors import InputError
from mmhen.inference.spec import model_digest
from mmhen.io.labels.zones import read_zones
from mmhen.io.partials import claimed_folder, refuse_foreign_folder
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.colourised import calibration_curve
from mmhen.io.thermal.pictures import warn_of_bare_temperatures
from mmhen.jobs.cluster import check_scheduler
from mmhen.structures import Detector
from mmhen.temperature.episodes import AlertRules
from mmhen.temperature.folder import Store, settings_of
from mmhen.temperature.inputs import MARKER, describe, find_files, without_pictures_of_matrices
from mmhen.temperature.jobs import TemperatureJob, measure_jobs
from mmhen.temperature.labels import labelled_birds
from mmhen.temperature.measure import MeasureOptions
from mmhen.temperature.results import ResultWriter, Temperatures
from mmhen.temperature.tracks import read_cages
from mmhen.workflows.models import ModelChoice, check_threshold, loaded_model, refuse_to_send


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
    scheduler: str | None = None,
) -> Temperatures:
    """Measure each bird in thermal files, and write `temperatures.csv`, `alerts.csv` and `report.html`.

    The masks come from `model` or, where that is None, from `labels`; then `inputs` may be empty, for the
    labelled images themselves. `zones` are the cages, `start` is the clock time of a lone file, and
    `interval_s` the time between stills that have no clock. `groups` and `skip` name the classes that are
    huddles, and that are no birds. `resume` goes on from the readings in `out`, so other `rules` or another
    sheet cost no second pass. A file that gives no temperatures does not stop the others: see `problems`.
    `scheduler` is the address of a Dask cluster, whose workers take a video or a batch of stills each.
    """
    out, paths, rules = Path(out), tuple(map(Path, inputs)), rules or AlertRules()
    label_paths = [Path(labels)] if isinstance(labels, str | Path) else list(map(Path, labels))
    sheet, zones = (Path(path) if path else None for path in (recordings, zones))
    measuring = MeasureOptions(
        thermal or ThermalOptions(), sample_fps, margin, threshold, tuple(groups), tuple(skip)
    )
    model = Path(model) if isinstance(model, str) else model
    refuse_to_send(model, scheduler)
    choice = None if model is None else ModelChoice(model, model_digest(model), tile, scale, device, runtime)
    weights = model if isinstance(model, Path) else None
    check_threshold(threshold)
    _check_options(
        measuring, interval_s, model is not None, bool(label_paths), bool(tile or scale or runtime)
    )
    if resume and overwrite:
        raise InputError(
            "--resume goes on with the readings and --overwrite redoes them. Pass one of the two."
        )
    if (out / MARKER).is_file() and not (resume or overwrite):
        raise InputError(
            f"{out}: already exists. Pass --resume to use its readings, or --overwrite to replace it."
        )
    given = (*paths, *label_paths, *filter(None, (sheet, zones, weights, measuring.thermal.calibrate)))
    refuse_foreign_folder(out, resume or overwrite, MARKER, given)

    done = Temperatures(out)
    if label_paths:
        files, drawn, classes = labelled_birds(label_paths, paths, class_attribute, (sheet, zones), done)
    elif paths:
        files, drawn, classes = without_pictures_of_matrices(find_files(paths, (sheet, zones))), {}, ()
    else:
        raise InputError("No footage was given. Name thermal images, videos or folders after the model.")
    sources = describe(files, sheet, zones, start, interval_s)
    for path in {source.zones for source in sources.values() if source.zones}:
        read_zones(path, None)
    calibration_curve(measuring.thermal)

    settings = settings_of(measuring, choice, drawn, classes, sources)
    store = Store(out, settings, sources)
    with claimed_folder(out), ExitStack() as stack:
        stack.callback(loaded_model.cache_clear)
        if resume and (out / MARKER).is_file():
            store.check_resume()
        pending, detector = [shelf for shelf in store.shelves if not resume or shelf.outcome is None], None
        if pending:
            check_scheduler(scheduler)
            if choice:
                # The workers may have a GPU that this machine lacks.
                detector = replace(choice, device="cpu" if scheduler else device).open()
                if card := getattr(detector, "card", None):
                    warn_of_bare_temperatures(files.values(), card.grey_range)
            classes = tuple(detector.classes) if detector else classes
            _check_classes(measuring, classes)
        store.begin(afresh=not resume)
        jobs = []
        for number, shelf in enumerate(pending, 1):
            names = store.shelves[shelf]
            title, its_zones = f"{number} of {len(pending)}: {names[0]}", sources[names[0]].zones
            its_files = {name: files[name] for name in names}
            birds = {name: drawn[name] for name in names if name in drawn}
            jobs.append(TemperatureJob(title, shelf, its_files, measuring, classes, its_zones, choice, birds))
        unfinished = measure_jobs(jobs, detector, scheduler, out) if jobs else []

        outcomes = {shelf: outcome for shelf in store.shelves if (outcome := shelf.outcome)}
        for outcome in outcomes.values():
            done.problems += chain.from_iterable(outcome.problems.values())
        done.problems += unfinished
        if not any(outcome.measured for outcome in outcomes.values()):
            if not unfinished:
                store.undo()
            raise InputError(*done.problems)
        store.drop_others()

        shelves = {name: shelf for shelf in outcomes for name in store.shelves[shelf]}
        method = [("Masks", str(weights) if weights else ", ".join(map(str, label_paths)) or "a detector")]
        method += [(key, str(value)) for key, value in settings.items() if key.startswith("--") and value]
        cages = read_cages(sources, shelves, rules, measuring.thermal.reference is not None)
        ResultWriter(done, sources, measuring.thermal, rules).write(cages, method)
    return done


def _check_options(
    measuring: MeasureOptions, interval_s: float | None, model: bool, labels: bool, tiled: bool
) -> None:
    problems = [
        f"{option} {value:g}: give a number above 0."
        for option, value in (("--sample-fps", measuring.sample_fps), ("--interval", interval_s))
        if value is not None and not 0 < value < math.inf
    ]
    if measuring.margin is not None and not 0 <= measuring.margin < 1000:
        problems.append(f"--margin {measuring.margin:g}: give a number of pixels, from 0.")
    if model == labels:
        problems.append("The masks come from a MODEL or from --labels. Give one of the two.")
    elif labels and (tiled or measuring.threshold):
        problems.append(
            "--tile, --scale, --runtime and --threshold: are for a model. Leave them out with --labels."
        )
    if problems:
        raise InputError(*problems)


def _check_classes(measuring: MeasureOptions, classes: Sequence[str]) -> None:
    stated = [("--group", name) for name in measuring.groups] + [("--skip", name) for name in measuring.skip]
    if unknown := [f"{option} {name}" for option, name in stated if name not in classes]:
        raise InputError(*(f"{place}: is no class. Choose from {', '.join(classes)}." for place in unknown))
