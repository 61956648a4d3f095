"""The options of every command that reads labels."""

from collections.abc import Mapping, Sequence

from mmhen.options import Options, option


class LabelOptions(Options):
    classes: Sequence[str] | None = option(
        "The classes, in order. Any other label is treated as a typing error and refused.", default=None
    )
    rename: Mapping[str, str] | None = option(
        "New names for labels. An old name may contain the wildcard *. If the new name is empty, the "
        "shapes with that label are left out.",
        default=None,
    )
    class_attribute: str | None = option("The VIA or CVAT attribute that contains the class.", default=None)
    keep_untouched: bool = option(
        "Keep the images of a VIA, CVAT or COCO file that nobody seems to have labelled yet. Images "
        "without shapes then count as images with no birds.",
        default=False,
    )
