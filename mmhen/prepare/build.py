"""From checked labels to the files of a data set."""

from dataclasses import asdict, dataclass
from pathlib import Path

from mmhen import __version__
from mmhen.errors import InputError, Problem, option_name
from mmhen.io.digest import file_digest
from mmhen.io.files import to_jsonable, write_json
from mmhen.io.labels.dataset import annotation_file, write_annotations
from mmhen.io.labels.grey_range import grey_range_of
from mmhen.io.labels.reading import NO_IMAGE
from mmhen.options import as_paths
from mmhen.prepare.contact_sheets import write_contact_sheet
from mmhen.prepare.counts import SplitCounts, count_splits, describe_missing_classes
from mmhen.prepare.folder import CONTACT_SHEET, IMAGES, MASKS, PREVIEWS, SUMMARY, VERSION
from mmhen.prepare.options import PrepareOptions
from mmhen.prepare.outlines import outline_with_sam
from mmhen.prepare.saved_work import SavedSteps, labels_digest
from mmhen.prepare.split.earlier import earlier_datasets
from mmhen.prepare.split.rule import split_labels
from mmhen.prepare.store import ImageStore, write_mask_images, write_previews
from mmhen.prepare.temperatures import draw_temperatures
from mmhen.structures import LabelSet, Remark

RESULTS = "new"
"""The folder within the saved work in which the data set is put together."""


@dataclass(frozen=True)
class Prepared:
    """What `prepare` did."""

    folder: Path
    counts: dict[str, SplitCounts]
    notes: list[str]
    """Sentences on how the split came about, and on what it lacks."""
    remarks: tuple[Remark, ...]
    """What was left out or taken differently."""
    unreadable: tuple[Problem, ...] = ()
    """What is wrong with each file that could not be read. The data set lacks these."""


def describe_run(labels: LabelSet, options: PrepareOptions) -> object:
    """The inputs and settings that the saved work depends on, as plain data."""
    unrelated = ("labels", "out", "device", "overwrite", "given")
    settings = {name: value for name, value in vars(options).items() if name not in unrelated}
    earlier = [
        file_digest(annotation_file(folder, "train"))
        for folder in earlier_datasets(Path(options.out), options)
    ]
    return [labels_digest(labels), to_jsonable(settings), earlier]


def build_dataset(labels: LabelSet, options: PrepareOptions, work: Path, outlines: Path) -> Prepared:
    """Write the data set to `RESULTS` in `work`. What an earlier call saved there is not done again.

    Args:
        labels: As they were read.
        options: The command's options.
        work: The folder for the saved work.
        outlines: The folder that keeps SAM's masks.
    """
    steps = SavedSteps(work)
    if not options.keep_colours:
        labels = draw_temperatures(labels, options.thermal, options.grey_range, work / "drawn", steps)
    labels, notes = split_labels(labels, options, steps, earlier_datasets(Path(options.out), options))
    if options.augment and labels.augmented:
        cause = f"is already augmented. Leave out {option_name('augment', True)}."
        raise InputError(cause, code="conflict", path=as_paths(options.labels)[0], option="augment")
    if options.masks_from_boxes:
        labels = outline_with_sam(labels, options.sam_model, options.device, outlines)
    if used := grey_range_of(labels):
        notes.append(f"Temperatures are drawn from black at {used[0]:g} °C to white at {used[1]:g} °C.")
    if options.augment:
        notes.append("Each training image has five augmented copies, so training adds none of its own.")

    labels = _write_files(labels, options, work / RESULTS, steps)
    counts = count_splits(labels)
    notes += describe_missing_classes(counts)
    remarks = tuple(remark for remark in labels.remarks if remark.reason != NO_IMAGE)
    prepared = Prepared(Path(options.out), counts, notes, remarks, labels.unreadable)
    _write_summary(work / RESULTS / SUMMARY, prepared, options)
    return prepared


def _write_files(labels: LabelSet, options: PrepareOptions, folder: Path, steps: SavedSteps) -> LabelSet:
    store = ImageStore(folder / IMAGES, labels, steps)
    labels = store.copy(labels, options.tile, options.tile_overlap)
    if options.augment:
        labels = store.augment(labels, options.seed)
    if options.mask_images:
        write_mask_images(labels, folder / MASKS)
    if options.previews:
        write_previews(labels, folder / PREVIEWS)
    write_annotations(labels, folder)
    write_contact_sheet(labels, folder / CONTACT_SHEET)
    return labels


def _write_summary(path: Path, prepared: Prepared, options: PrepareOptions) -> None:
    settings = {
        "group_by": options.group_by,
        "group_pattern": options.group_pattern,
        "ratios": options.ratios,
        "assign": options.assign or {},
        "seed": options.seed,
        "augment": options.augment,
        "tile": options.tile,
        "tile_overlap": options.tile_overlap,
    }
    summary = {key: value for key, value in asdict(prepared).items() if key != "folder"}
    write_json(path, {"version": VERSION, "mmhen": __version__, "settings": settings} | summary, 1)
