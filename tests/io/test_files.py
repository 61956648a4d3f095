import errno
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from mmhen.errors import InputError
from mmhen.io import partials
from mmhen.io.atomic import atomic_file, remove_partials
from mmhen.io.files import MAX_NESTING, read_json, write_text
from mmhen.io.partials import atomic_folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (tmp_path / "scores.json").write_text("earlier")
    with pytest.raises(OSError, match="full"), atomic_file(tmp_path / "scores.json") as temporary:
        temporary.write_text("half")
        raise OSError("the disk is full")
    assert (names(tmp_path), (tmp_path / "scores.json").read_text()) == (["scores.json"], "earlier")


def test_overwrite_replaces_an_earlier_output_only_once_the_new_one_is_whole(tmp_path):
    with atomic_folder(tmp_path / "out", False, "results.json") as folder:
        (folder / "results.json").write_text("first")
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out", True, "results.json") as folder:
        (folder / "results.json").write_text("second")
        raise KeyboardInterrupt
    assert (names(tmp_path), (tmp_path / "out" / "results.json").read_text()) == (["out"], "first")


def test_overwrite_never_replaces_a_folder_of_the_users_own(tmp_path):
    (tmp_path / "thesis.docx").write_text("mine")
    with (
        pytest.raises(InputError, match="not an earlier output"),
        atomic_folder(tmp_path, True, "results.json"),
    ):
        pass
    assert names(tmp_path) == ["thesis.docx"]


WRITER = """
import pathlib, sys
from mmhen.io.files import atomic_file, atomic_folder
here = pathlib.Path(sys.argv[1])
with atomic_folder(here / "out", False, "mark") as folder, atomic_file(here / "a.txt") as file:
    (folder / "mark").write_text("half")
    file.write_text("half")
    print(flush=True)
    input()
"""


def test_the_next_run_clears_what_a_killed_writer_left_but_spares_a_live_one(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        its = names(tmp_path)
        with pytest.raises(InputError, match="another run"), atomic_folder(tmp_path / "out", False, "mark"):
            pass
        write_text(tmp_path / "a.txt", "meanwhile")
        remove_partials(tmp_path)
        assert names(tmp_path) == [*its, "a.txt"]
        writer.kill()
    write_text(tmp_path / "a.txt", "whole")
    with atomic_folder(tmp_path / "out", False, "mark"):
        pass
    assert (names(tmp_path), names(tmp_path / "out")) == (["a.txt", "out"], [])


@pytest.mark.parametrize("copying", [False, True])
def test_a_full_disk_is_told_of_the_output_and_not_of_a_hidden_name_or_the_input(tmp_path, copying):
    with (
        pytest.raises(OSError, match="No space") as fault,
        atomic_folder(tmp_path / "out", False, "mark") as folder,
        atomic_file(folder / "a.png") as file,
    ):
        raise OSError(errno.ENOSPC, "No space", *(["input.png", None, str(file)] if copying else []))
    assert (fault.value.filename, names(tmp_path)) == (str(tmp_path / "out"), [])


@pytest.mark.parametrize(("refusals", "kept"), [(2, "second"), (99, "first")])
def test_a_folder_that_windows_holds_open_is_waited_for_and_the_earlier_one_never_lost(
    tmp_path, monkeypatch, refusals, kept
):
    write_text(tmp_path / "out" / "mark", "first")
    replace, refused = os.replace, []

    def held_open(source, target):
        if (source / "mark").read_text() == "second" and len(refused) < refusals:
            refused.append(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held_open)
    monkeypatch.setattr(partials, "_RENAME_PAUSES_S", (0, 0, 0))
    with suppress(PermissionError), atomic_folder(tmp_path / "out", True, "mark") as folder:
        (folder / "mark").write_text("second")
    assert (names(tmp_path), (tmp_path / "out" / "mark").read_text()) == (["out"], kept)


def test_json_has_one_nesting_limit_on_every_python(tmp_path):
    def read(depth):
        (tmp_path / "a.json").write_text('{"a":' * (depth - 1) + "[]" + "}" * (depth - 1))
        return read_json(tmp_path / "a.json")

    assert read(MAX_NESTING)
    for depth in (MAX_NESTING + 1, 200_000):
        with pytest.raises(InputError, match="nested over 64 levels"):
            read(depth)
