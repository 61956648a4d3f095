"""The options of `convert`."""

from collections.abc import Iterator

from mmhen.errors import InputError, Problem
from mmhen.io.labels.formats import join_with_or, writable_formats, writer_of
from mmhen.io.labels.options import LabelOptions
from mmhen.jobs.options import OverwriteOptions
from mmhen.options import PathLike, Paths, option


def _describe_to() -> str:
    formats = writable_formats()
    notes = "".join(f" {name} is {one.note}." for name, one in formats.items() if one.note)
    return f"The format to write: {join_with_or(formats)}.{notes}"


def _describe_out() -> str:
    folders = join_with_or(name for name, one in writable_formats().items() if one.is_folder)
    return f"The file to write. For {folders}, give a folder, which also gets a copy of the images."


class ConvertOptions(LabelOptions, OverwriteOptions):
    labels: Paths = option("Label files, folders of them, or a prepared data set.", kw_only=False)
    to: str = option(_describe_to(), kw_only=False)
    out: PathLike = option(_describe_out(), kw_only=False)
    rectangles_are_boxes: bool = option(
        "Treat a rectangle as the box around a bird, not as its outline.", default=False
    )

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        try:
            writer_of(self.to)
        except InputError as error:
            yield from error.problems
