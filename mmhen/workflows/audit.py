"""`mmhen audit`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.labels import read_labels
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import workflow
from mmhen.prepare.audit.duplicates import find_leaks
from mmhen.prepare.audit.fingerprint import fingerprint_all
from mmhen.prepare.audit.options import AuditOptions
from mmhen.prepare.audit.report import AUDIT, default_folder, write_leaks
from mmhen.prepare.audit.result import Audit, Leak
from mmhen.prepare.frames.names import with_frame_times
from mmhen.prepare.saved_work import SavedSteps, labels_digest, saved_work_in
from mmhen.prepare.split.footage import cages_of, find_shared_footage
from mmhen.structures import SPLITS, LabelledImage, LabelSet

__all__ = ["Audit", "Leak", "audit"]

_MANY_IMAGES = 300
"""From here on the work is worth saving, even though no folder was asked for."""


@workflow(AuditOptions)
def audit(options: AuditOptions) -> Audit:
    """Find copies, near-duplicates, videos and cages that are in more than one split of a data set.

    The data set may be in COCO or YOLO format. If the call is interrupted, call it again to continue.

    Returns:
        The pairs of images that leak, and the folder that shows them.

    Example:
        >>> audit("data/hens").leaks
        []
    """
    dataset = Path(options.dataset)
    if options.out:
        with OutputFolder(options.out, AUDIT, overwrite=options.overwrite, inputs=[dataset]) as folder:
            labels = _read(dataset)
            return _publish(_search_with_saving(labels, folder), labels, folder)

    labels = _read(dataset)
    if len(labels.images) >= _MANY_IMAGES and os.access(".", os.W_OK):
        with OutputFolder(default_folder(dataset), AUDIT) as folder:
            result = _search_with_saving(labels, folder)
            if result.leaks:
                return _publish(result, labels, folder)
            folder.cancel()
            return result
    result = _search(labels, SavedSteps())
    if not result.leaks:
        return result
    with OutputFolder(default_folder(dataset), AUDIT) as folder:
        return _publish(result, labels, folder)


def _read(dataset: Path) -> LabelSet:
    labels = read_labels([dataset], skip_unreadable=True, keep_untouched=True)
    splits = {image.split for image in labels.images if image.split}
    if len(splits) < 2:
        found = f"only a {splits.pop()} split" if splits else "no splits"
        cause = (
            f"has {found}, so there is nothing to compare. Give the folder that contains all the splits, or "
            "split the labels with mmhen prepare."
        )
        raise InputError(cause, code="empty", path=dataset)
    return with_frame_times(labels)


def _search_with_saving(labels: LabelSet, folder: OutputFolder) -> Audit:
    with saved_work_in(folder, labels_digest(labels)) as work:
        return _search(labels, SavedSteps(work))


def _search(labels: LabelSet, steps: SavedSteps) -> Audit:
    in_splits = tuple(image for image in labels.images if image.split)
    readable, fingerprints = fingerprint_all(replace(labels, images=in_splits), steps)
    images = readable.images
    pairs = find_shared_footage(readable, find_leaks(images, fingerprints, steps))
    sizes = Counter(image.split for image in images)
    return Audit(
        leaks=[Leak(images[pair.first], images[pair.second], pair.reason) for pair in pairs],
        images={split: sizes[split] for split in SPLITS if sizes[split]},
        without_split=len(labels.images) - len(in_splits),
        unreadable=readable.unreadable,
        shared_cages=_shared_cages(images),
    )


def _shared_cages(images: Sequence[LabelledImage]) -> tuple[str, ...]:
    places = {(cage, image.split) for cage, image in zip(cages_of(images), images, strict=True)}
    counts = Counter(cage for cage, _ in places if cage)
    return tuple(sorted(cage for cage, count in counts.items() if count > 1))


def _publish(result: Audit, labels: LabelSet, folder: OutputFolder) -> Audit:
    write_leaks(result, labels.classes, folder.stage)
    folder.publish()
    return replace(result, folder=folder.path)
