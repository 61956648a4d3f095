"""mmhen prepare"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from mmhen.cli.thermal_options import Counts, GreyRange, KeepColours, Unit, parse_range, thermal_options
from mmhen.errors import InputError

if TYPE_CHECKING:
    from mmhen.workflows.prepare import Prepared

_GROUPS_SHOWN = 8


def command(
    labels: Annotated[
        list[Path],
        typer.Argument(metavar="LABELS...", help="Labelme, VIA, COCO or YOLO files, or folders of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="DATASET", help="The folder to write the data set to.")],
    classes: ClassesOption = None,
    rename: RenameOption = None,
    class_attribute: ClassAttributeOption = None,
    group_by: Annotated[
        str,
        typer.Option(
            metavar="auto|folder|video|day|time|image",
            help="What must lie in one split. auto takes the first of folder, video, day and the cage3 of "
            "cage3_0001.png that gives three groups, or else blocks of time.",
        ),
    ] = "auto",
    group_pattern: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX", help="Group by the part of the path that this matches, like 'cage[0-9]+'."
        ),
    ] = None,
    ratios: Annotated[
        str | None, typer.Option(metavar="TRAIN:VAL:TEST", help="The shares of the images. By default 7:2:1.")
    ] = None,
    assign: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUP=SPLIT", help="Put a group in train, val or test. Repeat for more; * is allowed."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the augmentation.")] = 0,
    augment: Annotated[
        bool, typer.Option("--augment", help="Write five augmented copies of each training image.")
    ] = False,
    tile: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Cut larger images into square tiles of this side.")
    ] = None,
    tile_overlap: Annotated[int, typer.Option(metavar="PIXELS", help="The least overlap between tiles.")] = 0,
    masks_from_boxes: Annotated[
        bool,
        typer.Option(
            "--masks-from-boxes",
            help="Have SAM 2.1 outline boxes and rectangles. Needs the package transformers.",
        ),
    ] = False,
    sam_model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FOLDER", help="By default facebook/sam2.1-hiera-tiny.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="For SAM: cpu, cuda or cuda:N. By default CUDA when present.")
    ] = None,
    mask_images: Annotated[
        bool, typer.Option("--mask-images", help="Also write masks/, a PNG of class numbers for each image.")
    ] = False,
    previews: Annotated[
        bool, typer.Option("--previews", help="Also write previews/, each image with its labels drawn.")
    ] = False,
    counts: Counts = None,
    unit: Unit = None,
    grey_range: GreyRange = None,
    keep_colours: KeepColours = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a data set prepared earlier.")
    ] = False,
) -> None:
    """Check labels, split them by whole groups, and write a data set to train on.

    Copies and near-duplicates always stay together. A split that came with the labels is kept if it passes
    the audit.

    \b
    Examples:
      mmhen prepare labels/ --out data/hens
      mmhen prepare labels/ --out data/hens --group-by day --assign 2024-06-03=test
    """
    from mmhen.workflows.prepare import prepare

    prepared = prepare(
        labels,
        out,
        classes=parse_classes(classes),
        rename=parse_rename(rename),
        class_attribute=class_attribute,
        group_by=group_by,
        group_pattern=group_pattern,
        ratios=None if ratios is None else _parse_ratios(ratios),
        assign=_parse_assign(assign or ()),
        seed=seed,
        augment=augment,
        tile=tile,
        tile_overlap=tile_overlap,
        masks_from_boxes=masks_from_boxes,
        sam_model=sam_model,
        device=device,
        mask_images=mask_images,
        previews=previews,
        thermal=thermal_options(counts=counts, unit=unit),
        grey_range=parse_range(grey_range, "--grey-range"),
        keep_colours=keep_colours,
        overwrite=overwrite,
    )
    _print(prepared)
    stop_on_unreadable(prepared.unreadable)


def _parse_ratios(text: str) -> list[float]:
    try:
        return [float(part) for part in re.split("[:/,]", text)]
    except ValueError as error:
        raise InputError(
            f"--ratios {text}: expected three numbers, for train, val and test, like 7:2:1."
        ) from error


def _parse_assign(values: Sequence[str]) -> dict[str, str]:
    assign: dict[str, str] = {}
    for value in values:
        for pair in value.split(",") if all("=" in part for part in value.split(",")) else [value]:
            group, _, split = (part.strip() for part in pair.rpartition("="))
            if not group:
                raise InputError(f"--assign {pair}: expected GROUP=SPLIT, such as --assign day3=test.")
            if assign.setdefault(group, split.lower()) != split.lower():
                raise InputError(f"--assign {pair}: {group} is already assigned. Give it one split.")
    return assign


def _print(prepared: "Prepared") -> None:
    from mmhen.workflows.prepare import CONTACT_SHEET, SUMMARY

    counts = list(prepared.counts.values())
    rows = [
        ("Groups", [len(held.groups) for held in counts]),
        ("Images", [held.images for held in counts]),
        ("  without birds", [held.without_birds for held in counts]),
        ("Birds", [sum(held.birds.values()) for held in counts]),
    ]
    rows = [row for row in rows if any(row[1])]
    rows += [(f"  {name}", [held.birds[name] for held in counts]) for name in counts[0].birds]
    kinds = [
        ("Birds with only a box", [held.box_only for held in counts]),
        ("Model-labelled birds", [held.model_labelled for held in counts]),
        ("Ignored: unsure or slivers", [held.ignored for held in counts]),
    ]
    rows += [row for row in kinds if any(row[1])]
    print_table(("", *prepared.counts, "all"), [(name, *numbers, sum(numbers)) for name, numbers in rows])
    for note in prepared.notes:
        say(note)
    for split, held in prepared.counts.items():
        if held.groups:
            more = f" and {len(held.groups) - _GROUPS_SHOWN} more" if held.groups[_GROUPS_SHOWN:] else ""
            say(f"  {split}: {', '.join(held.groups[:_GROUPS_SHOWN])}{more}")
    print_remarks(prepared.remarks)
    say(f"Wrote {prepared.folder}, with this summary in {SUMMARY}.")
    say(f"Look over {CONTACT_SHEET} there: a model learns not to find what has no outline. Then run:")
    say(f"  mmhen train --data {prepared.folder} --work-dir work_dirs/{prepared.folder.resolve().name}")
