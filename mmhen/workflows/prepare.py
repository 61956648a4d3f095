"""From label files to a data set that cannot leak."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mmhen import __version__
from mmhen.errors import InputError
from mmhen.io.files import write_json
from mmhen.io.labels import read_labels
from mmhen.io.labels.dataset import write_annotations
from mmhen.io.labels.grey_range import grey_range_of
from mmhen.io.labels.reading import BOX_ONLY, NO_IMAGE
from mmhen.io.partials import atomic_folder, refuse_foreign_folder
from mmhen.io.thermal import ThermalOptions
from mmhen.prepare.contact_sheets import write_contact_sheet
from mmhen.prepare.counts import SplitCounts, count_splits
from mmhen.prepare.frames.names import with_frame_times
from mmhen.prepare.outlines import needs_outline, outline_boxes
from mmhen.prepare.split.rule import SplitRule, split_labels
from mmhen.prepare.store import NO_CLASS, ImageStore, write_mask_images, write_previews
from mmhen.prepare.temperatures import drawn_from_temperatures
from mmhen.structures import LabelSet, Remark

SUMMARY, CONTACT_SHEET = "prepare.json", "contact_sheet.jpg"
_VERSION = 1
_SMALLEST_TILE = 32


@dataclass(frozen=True)
class Prepared:
    folder: Path
    counts: dict[str, SplitCounts]
    notes: list[str]
    """Sentences on how the split came about, and on what it lacks."""
    remarks: tuple[Remark, ...]
    """What was left out or taken differently."""
    unreadable: tuple[str, ...] = ()
    """What is wrong with each file that could not be read. The data set lacks these."""


def prepare(
    labels: Path | Sequence[Path],
    out: Path,
    *,
    classes: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    class_attribute: str | None = None,
    group_by: str = "auto",
    group_pattern: str | None = None,
    ratios: Sequence[float] | None = None,
    assign: Mapping[str, str] | None = None,
    seed: int = 0,
    augment: bool = False,
    tile: int | None = None,
    tile_overlap: int = 0,
    masks_from_boxes: bool = False,
    sam_model: str | None = None,
    device: str | None = None,
    mask_images: bool = False,
    previews: bool = False,
    thermal: ThermalOptions | None = None,
    grey_range: tuple[float, float] | None = None,
    keep_colours: bool = False,
    overwrite: bool = False,
) -> Prepared:
    """Check labels of any format, split them by whole groups, and write the data set to `out`.

    A group is what `group_by` names, or the part of a path that the regular expression `group_pattern`
    matches. `assign` maps groups to splits, and the others are dealt by `ratios`, 7:2:1 unless given.
    Copies and near-duplicates stay together. `augment` adds five copies of each training image, `tile` cuts
    images into squares of that side, and `masks_from_boxes` has SAM outline the birds that have only a box.
    Images that hold temperatures, on the scale that `thermal` gives, are drawn in grey from the first to the
    second °C of `grey_range`, unless `keep_colours` is set. A few files that cannot be read are left out,
    and listed in the result's `unreadable`.
    """
    paths = [Path(labels)] if isinstance(labels, str | Path) else [Path(path) for path in labels]
    out, rule = Path(out), SplitRule(group_by, group_pattern, ratios, assign or {}, seed)
    _check_tiling(tile, tile_overlap)
    if grey_range and (keep_colours or not grey_range[0] < grey_range[1]):
        raise InputError("--grey-range: give the lower temperature first, and leave out --keep-colours.")
    refuse_foreign_folder(out, overwrite, SUMMARY, tuple(paths))
    found = read_labels(
        paths,
        classes=classes,
        rename=rename,
        class_attribute=class_attribute,
        rectangles_are_boxes=masks_from_boxes,
        skip_unreadable=True,
    )
    inputs = (*paths, *{image.path.parent for image in found.images if image.path})
    if all(image.instances.ignored.all() for image in found.images):
        raise InputError(f"{paths[0]}: no bird is labelled. Outline some, or check --rename and --classes.")
    if mask_images and len(found.classes) >= NO_CLASS:
        raise InputError(f"--mask-images: hold at most {NO_CLASS - 1} classes. Join some with --rename.")

    with (
        atomic_folder(out, overwrite, SUMMARY, inputs) as folder,
        tempfile.TemporaryDirectory(dir=folder) as drawn,
    ):
        found = with_frame_times(found)
        if not keep_colours:
            found = drawn_from_temperatures(found, thermal or ThermalOptions(), grey_range, Path(drawn))
        found, notes = split_labels(found, rule)
        if augment and found.augmented:
            raise InputError(f"--augment: {paths[0]} is already augmented. Leave the option out.")
        if masks_from_boxes:
            found = _outlined(found, sam_model, device, out)
        if used := grey_range_of(found):
            notes.append(f"Temperatures are drawn from black at {used[0]:g} °C to white at {used[1]:g} °C.")

        store = ImageStore(folder / "images", found)
        found = store.copy(found, tile, tile_overlap)
        if augment:
            found = store.augment(found, seed)
            notes.append("Each training image has five augmented copies, so training adds none of its own.")
        if mask_images:
            write_mask_images(found, folder / "masks")
        if previews:
            write_previews(found, folder / "previews")
        write_annotations(found, folder)
        write_contact_sheet(found, folder / CONTACT_SHEET)
        counts = count_splits(found)
        remarks = tuple(remark for remark in found.remarks if remark.reason != NO_IMAGE)
        prepared = Prepared(out, counts, [*notes, *_missing_classes(counts)], remarks, found.unreadable)
        settings = asdict(rule) | {"augment": augment, "tile": tile, "tile_overlap": tile_overlap}
        summary = {key: value for key, value in asdict(prepared).items() if key != "folder"}
        write_json(
            folder / SUMMARY, {"version": _VERSION, "mmhen": __version__, "settings": settings} | summary, 1
        )
    # After unreadable files are mended, the command is run again, and SAM's hours should not be spent twice.
    if masks_from_boxes and not prepared.unreadable:
        shutil.rmtree(_kept_outlines(out), ignore_errors=True)
    return prepared


def _check_tiling(tile: int | None, overlap: int) -> None:
    if tile is not None and tile < _SMALLEST_TILE:
        raise InputError(f"--tile {tile}: expected a side in pixels, {_SMALLEST_TILE} or more, such as 512.")
    if not 0 <= overlap <= (tile or 0) * 3 / 4:
        raise InputError(f"--tile-overlap {overlap}: expected pixels, from 0 to three quarters of --tile.")


def _kept_outlines(out: Path) -> Path:
    """Beside the output, so that they outlast a run that is stopped."""
    return out.resolve().with_name(f".{out.resolve().name}-outlines")


def _outlined(labels: LabelSet, model: str | None, device: str | None, out: Path) -> LabelSet:
    if not any(needs_outline(image.instances).any() for image in labels.images):
        return labels
    from mmhen.engine.foundation.sam import SAM_MODEL, Sam

    labels = replace(labels, remarks=tuple(remark for remark in labels.remarks if remark.reason != BOX_ONLY))
    sam = Sam(model or SAM_MODEL, device)
    try:
        return outline_boxes(labels, sam.outline, model or SAM_MODEL, _kept_outlines(out))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from error


def _missing_classes(counts: Mapping[str, SplitCounts]) -> list[str]:
    notes = []
    for name in counts["train"].birds:
        if lacking := [split for split, held in counts.items() if not held.birds[name]]:
            notes.append(f'There is no "{name}" in {" or ".join(lacking)}. Label it in more groups.')
    return notes
