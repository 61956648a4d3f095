import csv
import errno
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.error import URLError

import psutil
import pytest
import torch

from mmhen.engine.config import CONFIGS
from mmhen.engine.hooks import RunFolderHook
from mmhen.io.image import read_image, write_image
from mmhen.io.labels.dataset import read_split
from mmhen.io.results import ResultEntry, write_results
from mmhen.jobs.run import Run
from mmhen.models.weights import source as weights_source
from mmhen.workflows.reproduce import jobs as reproduce_jobs
from mmhen.workflows.reproduce import plan as reproduce_plan
from mmhen.workflows.reproduce import reproduce
from mmhen.workflows.reproduce import steps as workflow
from mmhen.workflows.reproduce.report import TableResult
from mmhen.workflows.simulate import simulate_cages

NARROW = f"""
_base_ = {(CONFIGS / "lite/lite.py").as_posix()!r}
model = dict(
    backbone=dict(_delete_=True, type="ResNet", depth=18, base_channels=4, out_indices=(0, 1, 2, 3)),
    roi_head=dict(detail_roi_extractor=dict(out_channels=4), mask_head=dict(detail_channels=4)),
    neck=dict(in_channels=[8, 16, 32]),
    train_cfg=dict(rcnn=dict(sampler=dict(num=8))),
    test_cfg=dict(rpn=dict(max_per_img=8), rcnn=dict(max_per_img=8)),
)
train_cfg = dict(max_iters=2, val_interval=1)
channels_last = False  # With it, torch crashes on a strided convolution of only four channels.
"""
CHILDREN = {
    "coco": 'load_from = "https://weights.invalid/coco.pth"',
    "imagenet": 'model = dict(backbone=dict(init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet18")))',
    "neckless": "model = dict(neck=None)",
    "broken": 'model = dict(roi_head=dict(bbox_head=dict(loss_cls=dict(loss_weight=float("nan")))))',
    "huge": "model = dict(backbone=dict(base_channels=8192), neck=dict(in_channels=[16384, 32768, 65536]))",
}
PAPER = """
version: 1
title: Hens
tables:
  - id: "4"
    caption: Mixed
    columns: [segm.AP, bbox.AP50]
    rows:
      - {label: Broken, config: broken.py}
      - {label: Huge, config: huge.py}
      - {label: <b>Plain</b>, config: plain.py, reported: {segm.AP: 0.4232}}
      - {label: YOLO11, config: null, reported: {segm.AP: 0.45}}
      - {label: YOLOv12, config: null}
  - {id: figure9, caption: Plain, columns: [segm.AP], rows: [{label: Plain, config: plain.py}]}
  - id: "5"
    caption: Weights
    columns: [MIoU, specificity, ms_per_image]
    rows: [{label: COCO, config: coco.py}, {label: ImageNet, config: imagenet.py}]
  - id: "6"
    caption: Necks
    columns: [segm.AP]
    rows: [{label: A, config: plain.py}, {label: B, config: neckless.py}]
"""


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper") / "caged_ir"
    folder.mkdir()
    (folder / "plain.py").write_text(NARROW, encoding="utf-8")
    for name, text in CHILDREN.items():
        (folder / f"{name}.py").write_text(f'_base_ = "plain.py"\n{text}\n')
    (folder / "paper.yml").write_text(PAPER)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return simulate_cages(tmp_path_factory.mktemp("data") / "cages", (4, 1, 2), (64, 96))


@pytest.fixture(autouse=True)
def hosts_down(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise URLError("timed out")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(weights_source, "urlopen", refuse)
    monkeypatch.setattr(weights_source.huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(weights_source.huggingface_hub, "hf_hub_download", refuse)


@pytest.fixture(scope="module", autouse=True)
def no_curves():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmhen.engine.training.plot_history", lambda *_: None)
        yield


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than these models train."""

    def write(report, folder):
        (folder / "comparison.json").touch()
        (folder / "table.md").write_text(f"{report.comparison.reference.seeds} seeds")

    monkeypatch.setattr("mmhen.workflows.reproduce.tables.write_comparison", write)


@pytest.fixture(scope="module")
def trained(paper, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "score_table", lambda _, table, rows, *__: (TableResult(table, rows), []))
        reproduce(paper, data, out, tables=[9])
    return out


def test_a_table_goes_on_past_failures_and_sets_ours_beside_the_reported(mmhen, paper, data, tmp_path):
    truth = read_split(data, "test")
    out = tmp_path / "out"
    entries = [ResultEntry(image.name, image.instances) for image in truth.images]
    write_results(tmp_path / "perfect.json", entries, truth.classes)
    options = ["--table", 4, "--results", f"yolov11={tmp_path / 'perfect.json'}", "--max-memory", 8]
    status, printed, said, _ = mmhen("reproduce", paper, "--data", data, "--out", out, *options)

    assert status == 1
    assert re.search("broken: .*NaN", said)
    assert re.search("huge: .*--max-memory", said)
    assert not (out / "runs/huge").exists()
    assert "0.4232" in printed
    assert "simulated data" in printed
    with (out / "table4.csv").open(encoding="utf-8-sig") as file:
        lines = {line["row"]: line for line in csv.DictReader(file) if line["metric"] == "segm_AP"}
    assert (lines["YOLO11"]["ours"], lines["YOLO11"]["reported"]) == ("1", "0.45")
    assert float(lines["<b>Plain</b>"]["ours"]) < 0.1
    assert [lines[row]["ours"] for row in ("Broken", "Huge", "YOLOv12")] == ["", "", ""]
    rows = [line.split()[:2] for line in printed.splitlines()]
    assert ["Broken", "failed"] in rows
    assert ["Huge", "refused"] in rows
    assert json.loads((out / "table4/comparison.json").read_bytes())["baseline"] == "<b>Plain</b>"
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;Plain" in page
    assert page.count("<img") == 6


def test_a_row_that_is_done_is_kept_and_only_the_new_seed_trains(trained, paper, data, tmp_path, no_figures):
    out = shutil.copytree(trained, tmp_path / "out")
    first = Run(out / "runs/plain/seed0")
    written = first.best.stat().st_mtime_ns
    moved = shutil.copytree(data, tmp_path / "moved")
    assert reproduce(paper, moved, out, tables=[9], dry_run=True).jobs[0].state == "done"
    found = reproduce(paper, data, out, tables=["figure9"], seeds=2)
    assert first.best.stat().st_mtime_ns == written
    assert Run(out / "runs/plain/seed1").info["seed"] == 1
    assert found.tables["figure9"].rows["Plain"].scores.seeds == 2
    assert not found.problems


@pytest.mark.parametrize(
    ("change", "option"),
    [
        ({"epochs": 3}, "epochs"),
        ({"cfg_options": {"optim_wrapper.optimizer.lr": 0.1}}, "cfg_options"),
        ({"weights": {"plain": "none"}}, "weights"),
    ],
)
def test_a_run_with_other_settings_is_neither_reused_nor_replaced_unasked(
    trained, paper, data, change, option, refused
):
    with refused("other_settings", path=trained / "runs/plain/seed0", option=option):
        reproduce(paper, data, trained, tables=[9], **change)
    assert Run(trained / "runs/plain/seed0").best.exists()


def test_other_pixels_under_the_same_labels_are_other_data(
    trained, paper, data, tmp_path, no_figures, refused
):
    out = shutil.copytree(trained, tmp_path / "out")
    other = shutil.copytree(data, tmp_path / "data")
    image = read_split(other, "train").images[0].path
    write_image(image, 255 - read_image(image))
    with refused("other_inputs", option="data"):
        reproduce(paper, other, out, tables=[9])
    assert not reproduce(paper, other, out, tables=[9], overwrite=True).problems
    assert Run(out / "runs/plain/seed0").info["data"] == other.resolve().as_posix()


def test_an_interrupted_row_goes_on_from_its_last_checkpoint(paper, data, tmp_path, monkeypatch, no_figures):
    steps = []
    stops = [1]
    original = RunFolderHook.after_train_iter

    def counted(self, runner, *arguments, **options):
        steps.append(runner.iter)
        if runner.iter in stops:
            stops.clear()
            raise KeyboardInterrupt
        original(self, runner, *arguments, **options)

    monkeypatch.setattr(RunFolderHook, "after_train_iter", counted)
    with pytest.raises(KeyboardInterrupt):
        reproduce(paper, data, tmp_path / "out", tables=[9])
    assert reproduce(paper, data, tmp_path / "out", tables=[9], dry_run=True).jobs[0].state == "interrupted"
    assert not reproduce(paper, data, tmp_path / "out", tables=[9]).problems
    assert steps == [0, 1, 1]


@pytest.fixture
def one_thread():
    """As on a worker. Another number of threads sums in another order."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_a_cluster_gives_the_serial_tables_though_a_worker_dies_in_training(
    cluster, trained, paper, data, tmp_path, monkeypatch, no_figures, one_thread
):
    serial, spread = (shutil.copytree(trained, tmp_path / name) for name in ("serial", "spread"))
    reproduce(paper, data, serial, tables=[9], seeds=2)
    finished = spread / "runs/plain/seed0/best.pth"
    begun = spread / "runs/plain/seed1/config.py"
    written = finished.stat().st_mtime_ns
    death = tmp_path / "death"

    def die_once_after_a_checkpoint():
        original = RunFolderHook.after_train_iter

        def step(self, runner, *arguments, **options):
            if begun.with_name("last.pth").exists() and not death.exists():
                death.write_text(str(begun.stat().st_mtime_ns))
                psutil.Process().kill()
            original(self, runner, *arguments, **options)

        RunFolderHook.after_train_iter = step

    cluster.client.run(die_once_after_a_checkpoint)
    # The login node has no say in the device, the cost or the memory.
    for name in "choose_device", "estimate_cost", "psutil":
        monkeypatch.setattr(reproduce_plan, name, None)
    found = reproduce(paper, data, spread, tables=[9], seeds=2, overwrite=True, scheduler=cluster.address)
    cluster.client.wait_for_workers(2, timeout=120)

    assert not found.problems
    assert (finished.stat().st_mtime_ns, begun.stat().st_mtime_ns) == (written, int(death.read_text()))
    for name in "figure9.csv", "figure9.md", "figure9.tex", "report.html":
        assert (spread / name).read_bytes() == (serial / name).read_bytes()
    tensors = (torch.load(out / "runs/plain/seed1/last.pth")["state_dict"] for out in (serial, spread))
    torch.testing.assert_close(*tensors, rtol=0, atol=0)


@contextmanager
def training_in_another_process(run):
    """Hold the run's lock there."""
    program = (
        "import sys; from pathlib import Path; from mmhen.jobs.run import Run\n"
        "with Run(Path(sys.argv[1])).locked(): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, run], **pipes) as process:
        process.stdout.readline()
        yield


def test_a_job_checks_its_run_again_and_deletes_neither_finished_work_nor_anothers(
    trained, paper, data, tmp_path, monkeypatch, no_figures
):
    out = tmp_path / "out"
    monkeypatch.setattr(
        workflow, "fetch_weights", lambda *_: shutil.copytree(trained, out, dirs_exist_ok=True)
    )
    best = (out / "runs/plain/seed0/best.pth", trained / "runs/plain/seed0/best.pth")
    assert not reproduce(paper, data, out, tables=[9]).problems
    with training_in_another_process(out / "runs/plain/seed0"):
        being_saved = out / "runs/plain/seed0/.partial-checkpoint.pth"
        being_saved.touch()
        monkeypatch.setattr(workflow, "fetch_weights", lambda *_: None)
        found = reproduce(paper, data, out, tables=[9], epochs=3, overwrite=True)
    assert [problem.code for problem in found.problems] == ["busy"]
    assert being_saved.exists()
    assert best[0].stat().st_mtime_ns == best[1].stat().st_mtime_ns


def test_a_full_disk_stops_the_command_and_is_no_rows_fault(mmhen, paper, data, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "last.pth")

    monkeypatch.setattr(reproduce_jobs, "train", full)
    status, _, said, _ = mmhen("reproduce", paper, "--data", data, "--out", tmp_path / "out", "--table", 9)
    assert (status, said.splitlines()[-1].startswith("last.pth: No space")) == (2, True)
    assert not (tmp_path / "out/figure9.csv").exists()


@pytest.mark.parametrize(
    ("marker", "code"), [({"version": 2}, "newer_version"), ({"version": 1, "paper": "x"}, "mismatch")]
)
def test_the_folder_of_a_newer_release_or_another_paper_is_refused(
    paper, data, tmp_path, marker, code, refused
):
    (tmp_path / "reproduction.json").write_text(json.dumps(marker))
    with refused(code):
        reproduce(paper, data, tmp_path)


def test_even_a_dry_run_refuses_a_folder_with_other_files(paper, data, tmp_path, refused):
    (tmp_path / "notes.txt").touch()
    with refused("not_our_output", path=tmp_path):
        reproduce(paper, data, tmp_path, dry_run=True)


def test_edited_tables_stay_and_the_new_ones_are_put_beside_them(trained, paper, data, tmp_path, no_figures):
    out = shutil.copytree(trained, tmp_path / "out")
    reproduce(paper, data, out, tables=[9])
    edited = [out / "figure9.md", out / "figure9/table.md", out / "figure9/notes.txt"]
    for path in edited:
        path.write_text("mine")
    before = (out / "figure9.csv").read_bytes()
    assert not reproduce(paper, data, out, tables=[9], seeds=2, overwrite=True).problems
    assert [path.read_text() for path in edited] == ["mine"] * 3
    assert (out / "figure9/table.new.md").read_text() == "2 seeds"
    assert "±" in (out / "figure9.new.md").read_text("utf-8")
    assert (out / "figure9.csv").read_bytes() != before


def test_an_edited_report_is_refused_before_anything_trains(trained, paper, data, tmp_path, refused):
    out = shutil.copytree(trained, tmp_path / "out")
    (out / "report.html").write_text("mine")
    with refused("user_file", path=out / "report.html"):
        reproduce(paper, data, out, tables=[9], seeds=2)
    assert not (out / "runs/plain/seed1").exists()


def test_edited_tables_of_a_released_folder_stay_even_if_their_times_do_not_show_it(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    edited = [Path("reproduction/table1.tex"), Path("reproduction/table1/table.csv")]
    for path in edited:
        path.write_text("mine")
    for path in tmp_path.rglob("*"):
        os.utime(path, (1e9, 1e9))
    for _ in range(2):
        assert not reproduce("paper.yml", "data", "reproduction").problems
        assert [path.read_text() for path in edited] == ["mine"] * 2
    assert all(path.with_suffix(f".new{path.suffix}").is_file() for path in edited)
    assert not list(Path("reproduction").rglob("*.new2.*"))


def test_missing_weights_stop_it_and_substitutes_are_marked(
    paper, data, tmp_path, monkeypatch, trained, no_figures, refused
):
    out = tmp_path / "out"
    with refused("unavailable", where="coco", naming="substitute_weights"):
        reproduce(paper, data, out, tables=[5])
    assert not out.exists()

    state = torch.load(Run(trained / "runs/plain/seed0").best)["state_dict"]
    torch.save(state, tmp_path / "nearest.pth")
    monkeypatch.setattr(weights_source, "_download_from_hub", lambda _: tmp_path / "nearest.pth")
    found = reproduce(paper, data, out, tables=[5], substitute_weights=True, birds=200)
    assert found.tables["5"].rows["COCO"].scores.flock == 200
    text = (out / "table5.md").read_text(encoding="utf-8")
    assert text.count("ours, substituted") == 2
    assert re.search("COCO, ImageNet: .*timm/resnet18.a1_in1k", text)
    (same_experiment,) = found.tables["5"].notes
    assert same_experiment.startswith("COCO, ImageNet")
    assert same_experiment in text
    assert found.tables["5"].rows["COCO"].scores.timed_on[0] in text
    assert re.search(r",machine \w{4} \(", (out / "table5.csv").read_text(encoding="utf-8"))
    with refused("other_settings", option="substitute_weights"):
        reproduce(paper, data, out, tables=[5])


def test_an_option_passes_over_a_row_that_lacks_its_part(paper, data, tmp_path):
    options = {"model.neck.num_outs": 4, "optim_wrapper.optimizer.lr": 0.1}
    plain, neckless = reproduce(paper, data, tmp_path, tables=[6], cfg_options=options, dry_run=True).jobs
    assert plain.cfg_options == options
    assert neckless.cfg_options == {"optim_wrapper.optimizer.lr": 0.1}


def test_a_dry_run_lists_the_rows_and_writes_nothing(mmhen, paper, data, tmp_path):
    options = ["--table", 4, "--dry-run", "--max-memory", 8]
    status, printed, *_ = mmhen("reproduce", paper, "--data", data, "--out", tmp_path / "out", *options)
    rows = {line.split()[0]: line.strip() for line in printed.splitlines() if line.strip()}
    assert status == 0
    assert rows["plain"].endswith("to do")
    assert rows["huge"].endswith("refused")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "code", "option", "naming"),
    [
        (["--table", 7], "unknown_name", "tables", "4 (Mixed)"),
        (["--results", "YOLO5=a.json"], "unknown_name", "results", "YOLO11, YOLOv12"),
        (["--results", "YOLO11=absent.json"], "not_found", None, "absent.json"),
        (["--results", "a.json"], "invalid_value", "results", "a.json"),
        (["--weights", "plane=a.pth"], "unknown_name", "weights", "plane"),
        (["--birds", 1], "invalid_value", "birds", "--birds 1"),
        (["--epochs", 0], "invalid_value", "epochs", "--epochs 0"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(
    mmhen, paper, data, tmp_path, options, code, option, naming
):
    outcome = mmhen("reproduce", paper, "--data", data, "--out", tmp_path / "out", *options)
    assert outcome.status == 2
    assert [(problem.code, problem.option) for problem in outcome.problems] == [(code, option)]
    assert naming in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_refusal_that_goes_into_the_tables_does_not_name_the_machine(paper, data, tmp_path, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "my-own-laptop")
    plan = reproduce(paper, data, tmp_path / "out", tables=[9], dry_run=True, max_memory_gb=0.1)
    (problem,) = plan.problems
    assert problem.code == "too_large"
    assert "my-own-laptop" not in problem
