"""The folder that `mmhen temperature` writes, and the saved readings in it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from mmhen.inference.spec import ModelSpec
from mmhen.io.digest import digest_if_readable, file_digest
from mmhen.io.thermal.colourised import picture_beside
from mmhen.io.thermal.stills import thermal_kind
from mmhen.jobs.chunks import ChunkStore
from mmhen.jobs.fingerprint import Fingerprint, digest_of_json
from mmhen.jobs.manifest import FolderKind
from mmhen.jobs.notices import NOTICES
from mmhen.jobs.output_folder import OutputFolder
from mmhen.jobs.publishing import remove_empty_folders
from mmhen.structures import Instances
from mmhen.temperature import released
from mmhen.temperature.batch import READINGS, READINGS_PATTERN, SUFFIX, Batch
from mmhen.temperature.inputs import Source, batches
from mmhen.temperature.options import TemperatureOptions
from mmhen.temperature.plan import Plan
from mmhen.temperature.regions import is_body_part
from mmhen.temperature.results import REPORT
from mmhen.temperature.scales import SCALE_FILES

TEMPERATURE_FOLDER = FolderKind(
    "temperature",
    REPORT,
    released.read_manifest,
    saved_work=(
        f"{READINGS_PATTERN}/[0-9]*.0_*{SUFFIX}",
        f"{READINGS_PATTERN}/{NOTICES}",
        f"{READINGS_PATTERN}/{SCALE_FILES}",
        *released.SAVED_WORK,
    ),
)


def fingerprint_of(options: TemperatureOptions, model: ModelSpec | None, plan: Plan) -> Fingerprint:
    """The settings and files that decide the readings. The alert rules and the sheet are not among them."""
    names = sorted(plan.sources)
    zones = {path: file_digest(path) for path in {source.zones for source in plan.sources.values()}}
    labels = [_digest_of_birds(name, birds) for name, birds in sorted(plan.labels.items())]
    points = {name: points for name, points in sorted(plan.points.items()) if points}
    parts = sorted({*plan.region_classes, *filter(is_body_part, plan.classes)})
    # Without regions and points, the digest is that of mmhen 0.1.0, whose readings then still serve.
    labels += [digest_of_json([parts, points])] if parts or points else []
    settings = asdict(options.thermal) | {
        "calibrate": options.thermal.calibrate and _digest_of_calibration(Path(options.thermal.calibrate)),
        "fps": options.fps,
        "sample_fps": options.sample_fps,
        "margin": options.margin,
        "threshold": options.threshold,
        "groups": options.groups or None,
        "skip": options.skip or None,
        "tile": model and options.tile,
        "scale": model and options.scale,
        "model": model and model.digest,
        "labels": digest_of_json([plan.classes, labels]),
        "zones": digest_of_json([zones[plan.sources[name].zones] for name in names]),
    }
    if not options.find_scale:
        settings["find_scale"] = False
    return Fingerprint(settings, {name: digest_if_readable(plan.sources[name].path) for name in names})


def _digest_of_calibration(path: Path) -> str:
    picture = None if thermal_kind(path) == "flir" else picture_beside(path)
    return file_digest(path) + file_digest(picture)


def _digest_of_birds(name: str, birds: Instances) -> str:
    masks = [mask and mask.counts.decode("ascii") for mask in birds.masks]
    columns = [column.tolist() for column in (birds.labels, birds.scores, birds.ignored, birds.boxes)]
    return digest_of_json([name, birds.size, masks, *columns])


def open_readings(
    folder: OutputFolder, fingerprint: Fingerprint, sources: Mapping[str, Source]
) -> list[Batch]:
    """Begin the run, and return its batches.

    Readings with other settings stay until the new results are published.
    """
    earlier = folder.manifest.fingerprint if folder.resume else None
    if earlier and released.same_settings(earlier, fingerprint) and earlier.inputs.keys() == sources.keys():
        earlier_batches = _batches(folder.path, Fingerprint(fingerprint.settings, earlier.inputs), sources)
        released.migrate_readings(folder.path, earlier, earlier_batches)
        _accept_replaced_files(earlier, fingerprint, earlier_batches)
    folder.begin(fingerprint)
    return _batches(folder.path, fingerprint, sources)


def remove_other_readings(folder: OutputFolder, current: Sequence[Batch]) -> None:
    kept = {batch.store.folder for batch in current}
    if others := [path for path in folder.path.glob(READINGS_PATTERN) if path not in kept]:
        folder.remove_saved_work(others)
        remove_empty_folders(others)


def _batches(out: Path, fingerprint: Fingerprint, sources: Mapping[str, Source]) -> list[Batch]:
    """A batch's folder is named after its settings and files, so readings of two kinds are never mixed."""
    found = []
    for names in batches(sources):
        digest = digest_of_json([fingerprint.settings, {name: fingerprint.inputs[name] for name in names}])
        store = ChunkStore(out / READINGS / digest, SUFFIX)
        found.append(Batch(store, {name: sources[name].path for name in names}))
    return found


def _accept_replaced_files(earlier: Fingerprint, now: Fingerprint, earlier_batches: Sequence[Batch]) -> None:
    """A file that could not be used may be replaced by a good copy. Its batch is then measured again."""
    for batch in earlier_batches:
        changed = [name for name in batch.files if earlier.inputs[name] != now.inputs[name]]
        if changed and batch.is_complete:
            failed = batch.summary().failed_files
            earlier.inputs.update({name: now.inputs[name] for name in changed if name in failed})
