"""Notices that are kept beside saved work, since a run that uses that work again does not repeat them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from mmhen.io.files import read_record, write_json
from mmhen.progress import collect_notices, record_notice

NOTICES = "notices.json"
VERSION = 1


class _Notices(msgspec.Struct):
    version: int
    notices: list[str]


@contextmanager
def saved_notices(folder: Path) -> Iterator[None]:
    """Save the block's notices in `folder` as they come, and pass on those that earlier runs saved there."""
    path = folder / NOTICES
    earlier = read_record(path, _Notices, VERSION, "Delete it.").notices if path.is_file() else []
    for message in earlier:
        record_notice(message)

    def save(notices: list[str]) -> None:
        write_json(path, {"version": VERSION, "notices": list(dict.fromkeys(earlier + notices))}, indent=1)

    with collect_notices(save):
        yield
