from collections import Counter

from mmhen.cli.builder import command_for
from mmhen.cli.console import print_table, say
from mmhen.cli.flags import Flag
from mmhen.cli.label_flags import LABEL_FLAGS, print_remarks, stop_on_unreadable
from mmhen.io.labels.formats import writable_formats
from mmhen.prepare.conversion.options import ConvertOptions

_FLAGS = LABEL_FLAGS | {
    "to": Flag(metavar="|".join(writable_formats()), parse=str.lower),
    "out": Flag(metavar="PATH"),
}


@command_for(ConvertOptions, {"labels": "LABELS..."}, _FLAGS)
def command(options: ConvertOptions) -> None:
    """Convert labels from one format to another.

    A prepared data set keeps its split, so that another model can be trained on the same images.

    \b
    Example:
      mmhen convert data/hens --to yolo --out data/hens_yolo
    """
    from mmhen.workflows.convert import convert

    written = convert.run(options)
    counts = Counter(label for image in written.images for label in image.instances.labels.tolist())
    rows = [(name, counts.pop(label, 0)) for label, name in enumerate(written.classes)]
    print_table(("Class", "Birds read"), rows + [("unsure", count) for count in counts.values()])
    print_remarks(written.remarks)
    count = len(written.images)
    say(f"Wrote {options.out}: {options.to} labels for {count} image{'s' * (count != 1)}.")
    stop_on_unreadable(written.unreadable)
