"""The options of every command that reads labels."""

from collections.abc import Mapping, Sequence

from mmhen.options import Options, option


class LabelOptions(Options):
    classes: Sequence[str] | None = option(
        "The classes, in order. Any other label is refused as a typing error.", default=None
    )
    rename: Mapping[str, str] | None = option(
        "New names for labels. An old name may hold *. An empty new name leaves its shapes out.", default=None
    )
    class_attribute: str | None = option("The VIA or CVAT attribute that holds the class.", default=None)
    keep_untouched: bool = option(
        "Keep the images of a VIA, CVAT or COCO file that nobody seems to have labelled yet. "
        "Those with no shapes then count as images with no birds.",
        default=False,
    )
