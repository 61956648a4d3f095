import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmhen.errors import InputError
from mmhen.io.files import visible_files, write_text
from mmhen.jobs.manifest import FolderKind, released_folder
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.output_folder import OutputFolder

KIND = FolderKind("toy", "done", released_folder("done", "a.csv", "figures/*", "*.boris"), ("*.boris",))
FIRST = {"done": "1", "a.csv": "1", "figures/x.png": "1", "events.boris": "1"}
SECOND = {"done": "2", "a.csv": "2", "figures/y.png": "2", "events.boris": "2"}


def put(folder, files):
    for name, text in files.items():
        write_text(folder / name, text)


def run(out, files, kind=KIND, **options):
    with OutputFolder(out, kind, **options) as folder:
        put(folder.stage.path, files)
        folder.publish()


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in visible_files(folder)}


@pytest.fixture
def out(tmp_path):
    run(tmp_path / "out", FIRST)
    return tmp_path / "out"


def test_overwrite_replaces_our_files_and_keeps_everything_else(out, refused):
    put(out, mine := {"notes.txt": "mine", "figures/mine.png": "mine", "model/hens.onnx": "mine"})
    with refused("exists", path=out):
        run(out, SECOND)
    run(out, SECOND, overwrite=True)
    assert contents(out) == SECOND | mine


@pytest.mark.parametrize("option", ["resume", "overwrite"])
@pytest.mark.parametrize("name", ["a.csv", "figures/y.png"], ids=["changed", "added"])
def test_a_persons_file_in_the_way_stops_it_before_anything_is_replaced(out, refused, option, name):
    put(out, {name: "mine"})
    with refused("user_file", path=out / name):
        run(out, SECOND, **{option: True})
    assert contents(out) == FIRST | {name: "mine"}
    (out / name).rename(out / "mine")
    run(out, SECOND, **{option: True})
    assert contents(out) == SECOND | {"mine": "mine"}


def test_a_change_to_a_result_that_stays_the_same_holds(out):
    put(out, {"a.csv": "mine"})
    run(out, FIRST, resume=True)
    assert contents(out) == FIRST | {"a.csv": "mine"}


def test_ours_goes_beside_a_file_that_people_work_in(out):
    put(out, {"events.boris": "mine"})
    run(out, SECOND, overwrite=True)
    assert contents(out) == SECOND | {"events.boris": "mine", "events.new.boris": "2"}
    put(out, {"events.new.boris": "mine too"})
    run(out, FIRST, overwrite=True)
    kept = {"events.boris": "mine", "events.new.boris": "mine too"}
    assert contents(out) == FIRST | kept | {"events.new2.boris": "1"}


_NAMES = st.sampled_from(["done", "a.csv", "b", "b/c", "figures/x.png", "events.boris", "events.new.boris"])
_EDIT = st.tuples(st.just("edit"), _NAMES)
_RUN = st.tuples(st.sampled_from(["resume", "overwrite"]), st.sets(_NAMES.filter(lambda name: name != "b")))


@settings(max_examples=150)
@given(st.lists(_EDIT | _RUN, max_size=8))
def test_no_order_of_runs_and_edits_loses_a_persons_file(steps):
    with tempfile.TemporaryDirectory() as place:
        run(out := Path(place, "out"), FIRST)
        mine = {}
        for number, (action, names) in enumerate(steps):
            if action == "edit":
                with suppress(OSError):
                    put(out, {names: f"mine {number}"})
                    mine[names] = f"mine {number}"
            else:
                with suppress(InputError):
                    run(out, dict.fromkeys({"done", *names}, str(number % 3)), **{action: True})
            assert contents(out).items() >= mine.items()


def test_wherever_publishing_stops_there_is_no_mix_and_the_next_run_finishes_it(out, tmp_path):
    originals = {name: getattr(Path, name) for name in ("replace", "unlink")}
    states = set()
    for allowed in count():
        copy, calls = shutil.copytree(out, tmp_path / str(allowed)), count()

        def failing(name, calls=calls, allowed=allowed):
            def call(*arguments, **keywords):
                if next(calls) >= allowed:
                    raise OSError(errno.EIO, "stopped")
                return originals[name](*arguments, **keywords)

            return call

        with suppress(OSError), OutputFolder(copy, KIND, overwrite=True) as folder:
            put(folder.stage.path, SECOND)
            with pytest.MonkeyPatch.context() as patch:
                for name in originals:
                    patch.setattr(Path, name, failing(name))
                folder.publish()
            break
        found = contents(copy)
        states.add(len(found))
        assert len(set(found.values())) <= 1
        assert "done" not in found or found in (FIRST, SECOND)
        with OutputFolder(copy, KIND, resume=True):
            assert contents(copy) in (FIRST, SECOND)
    assert states == {0, 1, 2, 3, 4}


def test_a_folder_of_the_users_own_or_of_another_command_is_not_touched(out, tmp_path, refused):
    put(tmp_path / "own", {"thesis.docx": "mine"})
    for folder in tmp_path / "own", out:
        before = sorted(folder.rglob("*"))
        with refused("not_our_output", path=folder):
            run(folder, SECOND, replace(KIND, command="other"), overwrite=True)
        assert sorted(folder.rglob("*")) == before


def test_a_failed_run_leaves_no_folder_and_names_the_output_in_its_error(tmp_path):
    with pytest.raises(OSError, match="No space") as fault, OutputFolder(tmp_path / "a/b", KIND) as folder:
        put(folder.stage.path, FIRST)
        raise OSError(errno.ENOSPC, "No space", str(folder.stage.path / "a.csv"))
    assert (fault.value.filename, list(tmp_path.iterdir())) == (str(tmp_path / "a/b"), [])


WRITER = """
import sys
from mmhen.jobs.manifest import FolderKind
from mmhen.jobs.output_folder import OutputFolder
with OutputFolder(sys.argv[1], FolderKind("toy", "done")) as folder:
    (folder.stage.path / "a.csv").write_text("half")
    print(flush=True)
    input()
"""


def test_a_live_writer_keeps_others_out_and_a_killed_one_leaves_nothing_behind(tmp_path, refused):
    command = [sys.executable, "-c", WRITER, out := tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with refused("busy", path=out):
            run(out, FIRST)
        assert list(out.rglob("a.csv"))
        writer.kill()
    run(out, FIRST)
    assert [path.read_text() for path in out.rglob("a.csv")] == ["1"]


def test_files_of_the_first_release_are_set_aside_and_a_later_one_is_taken_for_changed(tmp_path, refused):
    put(out := tmp_path / "out", FIRST | {"notes.txt": "mine"})
    for name in FIRST:
        os.utime(out / name, (1000, 1000))
    put(edited := shutil.copytree(out, tmp_path / "edited"), {"a.csv": "mine"})
    with refused("user_file", path=edited / "a.csv"):
        run(edited, SECOND, overwrite=True)
    run(out, SECOND, overwrite=True)
    assert contents(out) == SECOND | {"notes.txt": "mine", "events.boris": "1", "events.new.boris": "2"}
    assert contents(out / ".mmhen/replaced-1") == {"done": "1", "a.csv": "1", "figures/x.png": "1"}


@pytest.mark.parametrize(
    ("label_file", "text"),
    [("out/figures/母.json", "{}"), ("via.json", json.dumps({"filename": "out/figures/母.png"}))],
    ids=["labelme", "via"],
)
def test_an_image_that_somebody_has_labelled_is_neither_deleted_nor_changed(
    tmp_path, refused, label_file, text
):
    def again(files):
        with OutputFolder(
            tmp_path / "out", replace(KIND, holds_images_to_label=True), overwrite=True
        ) as folder:
            put(folder.stage.path, files)
            folder.publish(label_folders=[tmp_path])

    again({"figures/母.png": "1", "figures/other.png": "1"})
    put(tmp_path, {label_file: text})
    for files in {"done": "2"}, {"figures/母.png": "2"}:
        with refused("user_file", path=tmp_path / label_file):
            again(files)
    again({"figures/母.png": "1"})
    assert [path.name for path in tmp_path.rglob("*.png")] == ["母.png"]


def test_a_manifest_cannot_have_files_outside_its_folder_deleted(out, tmp_path):
    put(tmp_path, {"thesis.docx": "1"})
    manifest = json.loads((out / ".mmhen/manifest.json").read_text())
    manifest["files"]["../thesis.docx"] = manifest["files"]["done"]
    (out / ".mmhen/manifest.json").write_text(json.dumps(manifest))
    with suppress(InputError):
        run(out, SECOND, resume=True)
    assert (tmp_path / "thesis.docx").exists()


def write_file(path, text, **options):
    with OutputFile(path, **options).writing() as temporary:
        temporary.write_text(text)


def test_a_single_file_is_replaced_only_when_asked_and_unchanged(tmp_path, refused):
    write_file(path := tmp_path / "scores.json", "1")
    with refused("exists"):
        write_file(path, "2")
    write_file(path, "2", overwrite=True)
    assert contents(tmp_path) == {"scores.json": "2"}
    path.write_text("mine")
    with refused("user_file"):
        write_file(path, "3", overwrite=True)
    assert contents(tmp_path) == {"scores.json": "mine"}


def test_a_single_file_of_unknown_origin_is_never_lost(tmp_path, refused):
    put(tmp_path, {"via.json": "mine", "figure.png": "mine"})
    with refused("user_file"):
        write_file(tmp_path / "via.json", "1", overwrite=True, hand_edited=True)
    write_file(tmp_path / "figure.png", "1", overwrite=True)
    assert contents(tmp_path) == {"via.json": "mine", "figure.png": "1", "figure.replaced-1.png": "mine"}


def test_a_change_after_a_copy_of_a_released_folder_is_seen(tmp_path, refused):
    put(out := tmp_path / "out", FIRST)
    for seconds, name in enumerate(FIRST):
        os.utime(out / name, (1000 + seconds,) * 2)
    put(out, {"a.csv": "mine"})
    with refused("user_file", path=out / "a.csv"):
        run(out, SECOND, overwrite=True)


def test_a_released_table_that_excel_saved_stays_whatever_its_time(tmp_path, refused):
    put(out := tmp_path / "out", FIRST)
    (out / "a.csv").write_bytes(b"a;b\r\n1;2\r\n")
    os.utime(out / "a.csv", (1000, 1000))
    with refused("user_file", path=out / "a.csv"):
        run(out, SECOND, overwrite=True)


def test_a_via_project_beside_the_folder_keeps_its_images(tmp_path, refused):
    kind = replace(KIND, holds_images_to_label=True)
    run(out := tmp_path / "frames/video", FIRST, kind)
    put(tmp_path, {"via_project_14Mar2025.json": json.dumps({"filename": "x.png"})})
    with refused("user_file"), OutputFolder(out, kind, overwrite=True) as folder:
        folder.publish(label_folders=[out.parent])
