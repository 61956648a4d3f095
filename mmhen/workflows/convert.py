"""`mmhen convert`."""

from dataclasses import replace
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.labels import has_pixels, read_labels
from mmhen.io.labels.formats import FORMATS, writer_of
from mmhen.io.labels.unreadable import drop_unreadable, map_images
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.output_folder import OutputFolder
from mmhen.options import as_paths, workflow
from mmhen.prepare.conversion.folder import converted_folder
from mmhen.prepare.conversion.options import ConvertOptions
from mmhen.structures import LabelSet


@workflow(ConvertOptions)
def convert(options: ConvertOptions) -> LabelSet:
    """Read labels in any format, and write them in another.

    Returns:
        The labels. Their `remarks` say what was left out in reading and in writing, and their `unreadable`
        lists the files that could not be read.

    Example:
        >>> labels = convert("labels", "yolo", "labels_yolo")
        >>> len(labels.images)
        12
    """
    return _to_folder(options) if FORMATS[options.to].is_folder else _to_file(options)


def _to_folder(options: ConvertOptions) -> LabelSet:
    kind = converted_folder(FORMATS[options.to])
    inputs = as_paths(options.labels)
    with OutputFolder(options.out, kind, overwrite=options.overwrite, inputs=inputs) as folder:
        labels = _read(options)
        folder.check_outside({image.path.parent for image in labels.images if image.path})
        _, errors = map_images(list(filter(has_pixels, labels.images)), lambda *_: None)
        labels = drop_unreadable(labels, errors)
        stage = folder.stage.path
        remarks = writer_of(options.to)(labels, stage, folder.path)
        subfolders = [path.relative_to(stage) for path in stage.rglob("*") if path.is_dir()]
        folder.publish()
        # Only files are published, and a label file may name an empty folder, such as YOLO's images/val.
        for subfolder in subfolders:
            (folder.path / subfolder).mkdir(parents=True, exist_ok=True)
    return replace(labels, remarks=(*labels.remarks, *remarks))


def _to_file(options: ConvertOptions) -> LabelSet:
    out = Path(options.out)
    output = OutputFile(out, options.overwrite, hand_edited=True)
    _check_not_an_input(out, as_paths(options.labels))
    output.check()
    labels = _read(options)
    _check_not_an_input(out, [image.path for image in labels.images if image.path])
    with output.writing() as temporary:
        remarks = writer_of(options.to)(labels, temporary, out)
    return replace(labels, remarks=(*labels.remarks, *remarks))


def _read(options: ConvertOptions) -> LabelSet:
    return read_labels(
        as_paths(options.labels),
        classes=options.classes,
        rename=options.rename,
        class_attribute=options.class_attribute,
        keep_untouched=options.keep_untouched,
        rectangles_are_boxes=options.rectangles_are_boxes,
        skip_unreadable=True,
    )


def _check_not_an_input(out: Path, inputs: list[Path]) -> None:
    target = out.resolve()
    if out.is_file() and any(target.is_relative_to(source.resolve()) for source in inputs):
        cause = "is among the inputs, which are never changed. Choose another place."
        raise InputError(cause, code="holds_input", path=out)
