import errno
import os
from contextlib import suppress

import pytest

from mmhen.io import atomic
from mmhen.io.atomic import atomic_file
from mmhen.io.files import MAX_NESTING, read_json, write_text


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "scores.json").write_text("earlier")
    with pytest.raises(OSError, match="full"), atomic_file(tmp_path / "scores.json") as temporary:
        temporary.write_text("half")
        raise OSError("the disk is full")
    assert (names(tmp_path), (tmp_path / "scores.json").read_text()) == (["scores.json"], "earlier")


def test_json_has_one_nesting_limit_on_every_python(tmp_path, refused):
    def read(depth):
        (tmp_path / "a.json").write_text('{"a":' * (depth - 1) + "[]" + "}" * (depth - 1))
        return read_json(tmp_path / "a.json")

    assert read(MAX_NESTING)
    for depth in (MAX_NESTING + 1, 200_000):
        with refused("too_large"):
            read(depth)


@pytest.mark.parametrize(("refusals", "kept"), [(2, "second"), (99, "first")])
def test_a_file_that_windows_holds_open_is_waited_for_and_never_lost(tmp_path, monkeypatch, refusals, kept):
    write_text(tmp_path / "a.csv", "first")
    replace, refused = os.replace, []

    def held_open(source, target):
        if len(refused) < refusals:
            refused.append(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held_open)
    monkeypatch.setattr(atomic, "_RENAME_PAUSES_S", (0, 0, 0))
    with suppress(PermissionError):
        write_text(tmp_path / "a.csv", "second")
    assert (names(tmp_path), (tmp_path / "a.csv").read_text()) == (["a.csv"], kept)
