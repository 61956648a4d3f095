"""A prepared data set: `images/` and `annotations/{train,val,test}.json`."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import BadValueError, InputError, option_name
from mmhen.io.atomic import atomic_file
from mmhen.io.labels.assemble import assemble
from mmhen.io.labels.coco import is_coco, read_categories, read_coco, write_coco
from mmhen.io.labels.reading import ParseContext, read_label_json
from mmhen.io.labels.untouched import leave_out_untouched, untouched_reason
from mmhen.progress import notice
from mmhen.structures import SPLITS, LabelSet

MAX_SPLIT_BYTES = 1_000_000_000
"""More than for a label file, since tiles and augmented copies multiply the birds."""


def annotation_file(folder: Path, split: str) -> Path:
    return folder / "annotations" / f"{split}.json"


def list_splits(folder: Path) -> list[str]:
    return [split for split in SPLITS if annotation_file(folder, split).is_file()]


def is_dataset(folder: Path) -> bool:
    return bool(list_splits(folder))


def read_split(folder: Path, split: str) -> LabelSet:
    """One split, with the classes of the whole data set, in the same order whichever split is read."""
    check_has_split(folder, split)
    return _read(folder, [split])


def read_dataset(folder: Path) -> LabelSet:
    """Every split, with `split` set on each image and the classes joined by name."""
    if not is_dataset(folder):
        raise _missing_split(folder, "train")
    return _read(folder, SPLITS)


def check_has_split(folder: Path, split: str) -> None:
    if split not in list_splits(folder):
        raise _missing_split(folder, split)


def _missing_split(folder: Path, split: str) -> InputError:
    cause = f"has no annotations/{split}.json. Make a data set with mmhen prepare."
    return InputError(cause, code="not_found", path=folder)


def _read(folder: Path, splits: Sequence[str]) -> LabelSet:
    context = ParseContext()
    read_splits(context, folder, splits)
    if untouched := leave_out_untouched(context):
        notice(f"{folder} has {len(untouched)} {untouched_reason()}.")
    return assemble(context, folder, keep_order=True)


def read_splits(context: ParseContext, folder: Path, splits: Sequence[str] = SPLITS) -> None:
    present = list_splits(folder)
    start = len(context.declared)
    declared: dict[str, list[str]] = {}
    ours = False
    for split in sorted(present, key=lambda split: split not in splits):
        # Our own files all list the same classes, so the other splits need not be opened.
        if ours and split not in splits:
            break
        with context.checking(path := annotation_file(folder, split)):
            content = read_label_json(path, MAX_SPLIT_BYTES)
            if not is_coco(content):
                raise BadValueError("is not a COCO file. Make a data set with mmhen prepare.")
            declared[split] = list(read_categories(content).values())
            ours = "mmhen" in content
            if split in splits:
                read_coco(context, path, content, split)
            del content
    context.declared[start:] = [name for split in present for name in declared.get(split, [])]


def write_annotations(labels: LabelSet, folder: Path) -> None:
    """Write the three files. Each image needs a `split`, and belongs at `images/<its name>`."""
    if unsplit := [image.name for image in labels.images if image.split not in SPLITS]:
        raise ValueError(f"{unsplit[0]} is in no split")
    first_id = 1
    for split in SPLITS:
        part = labels.of_split(split)
        path = annotation_file(folder, split)
        with atomic_file(path) as temporary:
            write_coco(part, temporary, first_id)
        if (size := path.stat().st_size) > MAX_SPLIT_BYTES:
            raise InputError(
                f"The labels of {split} would take {size / 10**6:.0f} MB, and the limit is "
                f"{MAX_SPLIT_BYTES / 10**6:g} MB. Leave out {option_name('augment', True)}, "
                "or give fewer images.",
                code="too_large",
            )
        first_id += len(part.images)
