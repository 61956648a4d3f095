"""Training in real processes: two at once, killed, and out of disk."""

import errno
import os
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch

from mmhen.jobs.run import Run
from mmhen.workflows.simulate import simulate_cages
from mmhen.workflows.train import train

SHORT = {"train_cfg.max_iters": 4, "train_cfg.val_interval": 2, "model.test_cfg.rpn.max_per_img": 30}
PYTHON = "--no-python", sys.executable, "-c"
LISTING_THREADS = """import atexit, pathlib, mmhen.cli
threads = pathlib.Path("/proc/self/task")
atexit.register(lambda: print("Threads:", [name.read_text() for name in threads.glob("*/comm")]))
mmhen.cli.main()"""


def arguments(data, folder, weights, *more, options=SHORT):
    pairs = [f"{key}={value}" for key, value in options.items()]
    given = "lite_acfpn_cbam", "--data", data, "--work-dir", folder, "--weights", weights, "--device", "cpu"
    return ["train", *map(str, given), *more, "--cfg-options", *pairs]


def torchrun(*words, cwd, start=("-m", "mmhen")):
    if sys.platform == "win32":
        pytest.skip("several processes are for Linux")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    command = [sys.executable, *launcher.split(), *start, *words]
    return psutil.Popen(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def names(folder):
    """Of all the files, but for the manifest and the lock."""
    files = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(set(files) - {".mmhen/manifest.json", ".mmhen/lock"})


def tensors(path):
    return torch.load(path, weights_only=True)["state_dict"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three validation images, so that one of two processes gets an image twice."""
    return simulate_cages(tmp_path_factory.mktemp("few") / "data", frames=(8, 3, 1), size=(160, 224))


@pytest.fixture(scope="module")
def by_two(data, trained_run):
    words = arguments(data, data.parent / "by_two", trained_run)
    process = torchrun(*words, cwd=data.parent, start=(*PYTHON, LISTING_THREADS))
    said = process.communicate()[0]
    assert process.returncode == 0, said
    return Run(data.parent / "by_two"), said


def test_two_processes_write_one_run_and_speak_once(by_two):
    run, said = by_two
    assert (run.info["processes"], run.history().iteration.tolist()) == (2, [2, 4])
    assert run.history().epoch.tolist() == [1, 2]
    assert [said.count(words) for words in ("Step 4 of 4", "Wrote ", "Warning")] == [1, 1, 0]
    assert len(names(run.folder)) == 7


def test_two_processes_gather_the_metrics_that_one_finds(by_two, data, tmp_path, monkeypatch):
    run, _ = by_two
    # One process takes a step that changes no weight and no batch statistic, and validates.
    monkeypatch.setattr(
        torch.nn.BatchNorm2d, "train", lambda norm, _=True: torch.nn.Module.train(norm, False)
    )
    still = SHORT | {"train_cfg.max_iters": 1, "optim_wrapper.optimizer.lr": 0}
    alone = train("lite_acfpn_cbam", data, tmp_path / "one", weights=str(run.last), cfg_options=still)
    torch.testing.assert_close(tensors(alone.last), tensors(run.last), rtol=0, atol=0)
    columns = ["bbox_AP", "segm_AP", "segm_AP50", "threshold", "val_loss"]
    gathered = run.history()[columns].iloc[-1]
    assert gathered.segm_AP > 0.1
    assert gathered.tolist() == pytest.approx(alone.history()[columns].iloc[-1].tolist(), rel=1e-3)


def test_two_killed_processes_resume_to_the_weights_of_unbroken_ones(
    by_two, data, trained_run, tmp_path, refused
):
    run = Run(tmp_path / "run")
    process = torchrun(*arguments(data, run.folder, trained_run), cwd=tmp_path)
    while not run.last.exists():
        assert process.poll() is None
        time.sleep(0.01)
    for member in [*process.children(recursive=True), process]:
        member.kill()
    process.communicate()
    assert run.info["status"] == "running"
    with refused("other_inputs", path=run.folder, naming="processes"):
        train("lite_acfpn_cbam", data, run.folder, weights=str(trained_run), cfg_options=SHORT, resume=True)
    torchrun(*arguments(data, run.folder, trained_run, "--resume"), cwd=tmp_path).communicate()
    torch.testing.assert_close(tensors(run.last), tensors(by_two[0].last))
    assert names(run.folder) == names(by_two[0].folder)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names in /proc")
def test_no_thread_of_the_group_outlives_the_training(by_two):
    """One that is still at work when Python exits aborts it, and a finished run would count as failed."""
    assert (by_two[1].count("Threads:"), "gloo_runloop" in by_two[1]) == (2, False)


def test_processes_that_do_not_see_the_same_run_are_refused(by_two, data, trained_run, tmp_path):
    """As when the run folder lies on the first machine's own disk."""
    shutil.copytree(by_two[0].folder, tmp_path / "0" / "by_two")
    (tmp_path / "1").mkdir()
    program = "import os; os.chdir(os.environ['RANK']); from mmhen.cli import main; main()"
    words = arguments(data, "by_two", trained_run, "--resume")
    said = torchrun(*words, cwd=tmp_path, start=(*PYTHON, program)).communicate()[0]
    assert [line.partition(":")[0] for line in said.splitlines()].count("by_two") == 1


def test_a_full_disk_is_one_line_and_leaves_no_half_checkpoint(data, trained_run, tmp_path, mmhen_process):
    outcome = mmhen_process(*arguments(data, tmp_path / "run", trained_run), file_bytes=10**6)
    assert (outcome.status, "Traceback" in outcome.err) == (2, False)
    assert outcome.err.splitlines()[-1].startswith(str(tmp_path / "run"))
    assert os.strerror(errno.EFBIG) in outcome.err.splitlines()[-1]
    assert names(tmp_path / "run") == ["config.py", "run.json", "scalars.json"]


def test_a_run_in_which_another_process_trains_is_refused(data, tmp_path, mmhen):
    hold = "import sys, pathlib; from mmhen.jobs.run import Run\n"
    hold += "with Run(pathlib.Path(sys.argv[1])).locked(): print(flush=True); input()"
    command = [sys.executable, "-c", hold, tmp_path / "run"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        outcome = mmhen(*arguments(data, tmp_path / "run", "none"))
        other.kill()
    assert (outcome.status, outcome.codes) == (2, ["busy"])
    with Run(tmp_path / "run").locked():
        pass


def test_a_launcher_that_did_not_start_us_is_one_line(data, tmp_path, mmhen):
    outcome = mmhen(*arguments(data, tmp_path / "run", "none", "--launcher", "pytorch"))
    assert [(problem.code, problem.option) for problem in outcome.problems] == [("unavailable", "launcher")]
