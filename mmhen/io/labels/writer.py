"""Writes labels in one of the table's formats."""

from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.atomic import atomic_file
from mmhen.io.labels.formats import FORMATS, writer_of
from mmhen.structures import LabelSet, Remark


def write_labels(
    labels: LabelSet, to: str, path: Path | str, *, final_path: Path | None = None
) -> list[Remark]:
    """Write `labels` so that the format's own tool opens them. No label file is ever replaced.

    Images without birds are written too, and are read back as negatives. Birds whose `model_labelled` is set
    are marked as model-labelled, and their outlines are simplified as far as an IoU of 0.98 allows. Scores
    are not written, so apply the threshold first.

    Args:
        labels: The labels. Save a video's frames as images first.
        to: The name of a format, as for `convert`.
        path: For a format that has one file, the name of a new file, which refers to the images where they
            are. For other formats, a new or empty folder, into which the images are copied. Labelme's folder
            may already contain files, and may be the folder of the images. An image that already has a label
            file there is skipped.
        final_path: Where `path` will be moved to, so that the paths in the file are right there.

    Returns:
        A remark for each thing that could not be written as it was.

    Example:
        >>> from mmhen.io.labels import read_labels
        >>> write_labels(read_labels("labels"), "coco", "labels.json")
        []
    """
    write = writer_of(to)
    label_format = FORMATS[to]
    path = Path(path)
    usable_folder = (
        label_format.is_folder and path.is_dir() and (label_format.adds_to_folder or not any(path.iterdir()))
    )
    if path.exists() and not usable_folder:
        cause = "already exists, and labels are never overwritten. Choose another place."
        raise InputError(cause, code="exists", path=path)
    if label_format.is_folder:
        path.mkdir(parents=True, exist_ok=True)
        return write(labels, path, final_path or path)
    with atomic_file(path) as temporary:
        return write(labels, temporary, final_path or path)
