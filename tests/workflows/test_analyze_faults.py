"""`analyze` on a cluster, killed, out of room, and given damaged files."""

import errno
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmhen.behaviour.saved import read_analysis
from mmhen.errors import InputError
from mmhen.workflows.agree import agree
from mmhen.workflows.analyze import analyze
from mmhen.workflows.simulate import simulate_cage_video

PENS = ("<script>", "../../=1+1", "CON")


def files_of(folder):
    """Without what depends on where the chunks of detections end."""
    paths = sorted(Path(folder).rglob("*"))
    paths = [path for path in paths if path.suffix != ".npz" and path.name != "manifest.json"]
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in paths}


def holds(folder, pattern):
    with suppress(OSError):
        return any(Path(folder).glob(pattern))


@pytest.fixture
def pens(tmp_path, monkeypatch):
    """The options for three pens of MOT text and one broken file, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for pen in range(3):
        rows = (f"{n},-1,{n % 90},{pen},20,20\n" for n in range(1, 4000) if n % (70 + pen) < 40)
        Path(f"{pen}.txt").write_text("".join(rows))
    Path("3.txt").write_bytes(b"\xff")
    Path("sheet.csv").write_text(
        "file,pen\n" + "".join(f"{n}.txt,{pen}\n" for n, pen in enumerate([*PENS, 3]))
    )
    return {"recordings": "sheet.csv", "fps": 5, "birds": 2, "report": False}


def with_a_worker_killed(cluster, once, *arguments, **options):
    """The worker dies once the output holds a file like `once`."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(analyze, *arguments, "spread", scheduler=cluster.address, **options)
        while not (running.done() or holds("spread", once)):
            time.sleep(0.005)
        if not running.done():
            cluster.kill_a_busy_worker()
        done = running.result()
    cluster.client.wait_for_workers(2, timeout=120)
    return done


def test_a_cluster_that_loses_a_worker_gives_the_files_of_one_process(cluster, pens):
    done = analyze(None, (), "serial", **pens)
    spread = with_a_worker_killed(cluster, ".mmhen/stage*/new/tracks/.partial*", None, (), **pens)
    assert (len(done.budget), len(done.unreadable)) == (3, 1)
    assert (spread.unreadable, files_of("spread")) == (done.unreadable, files_of("serial"))
    analyze(None, (), "spread", resume=True, **pens)


def test_so_it_does_with_an_exported_model_whose_analysis_agree_reads(
    cluster, exported, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for minute in range(3):
        simulate_cage_video(f"footage/ch1_20250314060{minute}00.mp4", 3, (160, 224), minute, fps=2)
    options = {"birds": 11, "report": False}
    done = analyze(exported, "footage", "serial", **options)
    with_a_worker_killed(cluster, "detections/*/model.json", exported, "footage", **options)
    assert files_of("spread") == files_of("serial")
    rows = agree("spread", "serial/events.boris").rows
    assert sum(row.agreement.person_s for row in rows) == pytest.approx(done.budget["total_s"].sum()) != 0
    assert {(row.agreement.observed_s, row.agreement.bias_s.value) for row in rows} == {(9, 0)}


def test_a_full_disk_and_a_kill_cost_no_result_and_leave_nothing_behind(pens, mmhen, mmhen_process):
    command = ("analyze", "--recordings", "sheet.csv", "--fps", 5, "--birds", 2, "--no-report", "--out")
    outcome = mmhen(*command, "whole")
    assert (outcome.status, [problem.path.name for problem in outcome.problems]) == (2, ["3.txt"])
    out = shutil.copytree("whole", "out")
    status, _, err, _ = mmhen_process(*command, out, "--resume", file_bytes=88_000)
    assert (status, err.count("\n"), os.strerror(errno.EFBIG) in err) == (2, 1, True)
    assert files_of(out) == files_of("whole")
    mmhen_process(*command, "new", kill_when=lambda: holds("new", ".mmhen/stage*/new/tracks/*"))
    mmhen(*command, "new", "--resume")
    assert files_of("new") == files_of("whole")


def test_a_pens_name_stays_text_and_leads_nowhere(pens):
    before = set(os.listdir())  # noqa: PTH208
    analyze(None, (), "out", **pens)
    assert set(os.listdir()) - before == {"out"}  # noqa: PTH208
    assert {path.name for path in Path("out/tracks").iterdir()} == {
        "_script_.txt",
        "_.._=1+1.txt",
        "~CON.txt",
    }
    assert set(pd.read_csv("out/budget.csv")["pen"]) == set(PENS)


def test_only_its_own_files_are_replaced_or_deleted(pens, refused):
    analyze(None, (), "out", **pens)
    manifest = Path("out/.mmhen/manifest.json")
    record = json.loads(manifest.read_text())
    del record["files"]["daily.csv"]
    record["files"] |= {"../sheet.csv": "unverified", str(Path("0.txt").absolute()): "unverified"}
    manifest.write_text(json.dumps(record))
    with refused("holds_input", path=Path("0.txt").absolute()):
        analyze(None, (), "out", resume=True, **pens)
    options = pens | {"recordings": None, "detections": "1.txt", "overwrite": True}
    with refused("user_file", path=Path("0.txt").absolute()):
        analyze(None, (), "out", **options)
    record["files"] = {name: digest for name, digest in record["files"].items() if digest != "unverified"}
    manifest.write_text(json.dumps(record))
    with refused("user_file", path="out/daily.csv"):
        analyze(None, (), "out", **options)
    Path("out/daily.csv").unlink()
    analyze(None, (), "out", **options)
    assert [Path(name).exists() for name in ("sheet.csv", "0.txt", "out/tracks")] == [True, True, False]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "a.txt").write_text("1,1,0,0,9,9\n9,1,0,0,9,9\n")
    return analyze(None, (), folder / "out", detections=folder / "a.txt", fps=5, birds=2, report=False).folder


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(node[key])


@settings(suppress_health_check=list(HealthCheck))
@given(st.integers(0, 999), st.sampled_from([None, True, -1, 1e300, "", "../\0", [], [[1]], {}, {"a": 1}]))
def test_any_summary_gives_a_result_or_a_refusal(finished, tmp_path_factory, place, value):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("fuzz") / "out")
    places = list(places_in(summary := json.loads((folder / "analysis.json").read_text())))
    node, key = places[place % len(places)]
    node[key] = value
    (folder / "analysis.json").write_text(json.dumps(summary))
    with suppress(InputError):
        assert read_analysis(folder).recordings
        assert len(analyze(folder, (), folder, overwrite=True, report=False).budget)


def test_an_analysis_of_a_newer_release_is_refused(finished, tmp_path, refused):
    summary = shutil.copytree(finished, tmp_path / "out") / "analysis.json"
    summary.write_text(json.dumps(json.loads(summary.read_bytes()) | {"version": 99}))
    with refused("newer_version", path=summary):
        read_analysis(summary.parent)
