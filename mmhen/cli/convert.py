"""`mmhen convert`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mmhen.cli.console import print_table, say
from mmhen.cli.label_options import (
    ClassAttributeOption,
    ClassesOption,
    RenameOption,
    parse_classes,
    parse_rename,
    print_remarks,
    stop_on_unreadable,
)
from mmhen.cli.options import Overwrite


class Target(StrEnum):
    COCO = "coco"
    LABELME = "labelme"
    VIA = "via"
    VIA_EXPORT = "via-export"
    YOLO = "yolo"


def command(
    labels: Annotated[
        list[Path], typer.Argument(help="Label files, folders of them, or a prepared data set.")
    ],
    to: Annotated[Target, typer.Option(case_sensitive=False, help="via is a project file.")],
    out: Annotated[
        Path, typer.Option(help="A file for coco and via (.json, or .csv for VIA), else a folder.")
    ],
    classes: ClassesOption = None,
    rename: RenameOption = None,
    class_attribute: ClassAttributeOption = None,
    rectangles_are_boxes: Annotated[
        bool,
        typer.Option("--rectangles-are-boxes", help="Take a rectangle as a bird's box, not its outline."),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Convert labels between Labelme, VIA, COCO and YOLO.

    A prepared data set keeps its split, so that YOLO baselines train on equal terms.

    \b
    Example:
      mmhen convert data/hens --to yolo --out data/hens_yolo
    """
    from mmhen.workflows.convert import convert

    written = convert(
        labels,
        to.value,
        out,
        classes=parse_classes(classes),
        rename=parse_rename(rename),
        class_attribute=class_attribute,
        rectangles_are_boxes=rectangles_are_boxes,
        overwrite=overwrite,
    )
    counts = Counter(label for image in written.images for label in image.instances.labels.tolist())
    rows = [(name, counts.pop(label, 0)) for label, name in enumerate(written.classes)]
    print_table(("Class", "Birds read"), rows + [("unsure", count) for count in counts.values()])
    print_remarks(written.remarks)
    count = len(written.images)
    say(f"Wrote {out}: {to.value} labels for {count} image{'s' * (count != 1)}.")
    stop_on_unreadable(written.unreadable)
