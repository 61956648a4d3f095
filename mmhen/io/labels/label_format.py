"""The description of a label format: how it is recognised, read and written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from mmhen.io.labels.reading import ParseContext
from mmhen.structures import LabelSet, Remark

Content = TypeVar("Content")

Writer = Callable[[LabelSet, Path, Path], list[Remark]]
"""`write(labels, path, final_path)` returns a remark for each thing that the format cannot hold.

It writes to `path`, which is then moved to `final_path`. A path in a file must be right for `final_path`.
"""


class LabelFile:
    """A file that may hold labels."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.suffix = path.suffix.lower()
        self._parsed: dict[Callable[[Path], Any], Any] = {}

    def parse(self, parser: Callable[[Path], Content]) -> Content:
        """`parser(path)`, computed once for all the formats that use this parser."""
        if parser not in self._parsed:
            self._parsed[parser] = parser(self.path)
        return cast(Content, self._parsed[parser])


@dataclass(frozen=True, kw_only=True)
class LabelFormat:
    """One label format. Leave out `write` if it is only read, and `read` if it is only written."""

    title: str
    """Its name in messages."""

    suffixes: tuple[str, ...] = ()
    """In lower case. Only files with these suffixes are given to `recognise`."""
    recognise: Callable[[LabelFile], bool] = lambda file: True
    """Whether the content is of this format. It raises InputError for a file that cannot be parsed."""
    read: Callable[[ParseContext, LabelFile], None] | None = None
    """Adds an `ImageAnnotations` for each image to `context.images`, and its birds with `context.add`."""
    file_per_image: bool = False
    """A file holds the labels of one image, so a broken one among good ones can be left out."""
    read_unrecognised: Callable[[ParseContext, Sequence[Path]], None] | None = None
    """For files that cannot be recognised singly. Gets all the files of an input that gave no labels."""

    write: Writer | None = None
    is_folder: bool = False
    """It is written as a folder, and not as one file."""
    adds_to_folder: bool = False
    """`write` never replaces a file, so its folder need not be empty."""
    main_file: str | None = None
    """The file that tools open in the folder. It is put in place last."""
    note: str = ""
    """What is written, for the help, if the format's name does not say it."""
