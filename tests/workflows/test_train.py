import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from mmhen.engine import hooks, training
from mmhen.engine.checkpoint import read_checkpoint
from mmhen.evaluation.rows import name_rows
from mmhen.jobs.run import Run
from mmhen.workflows import train as workflow
from mmhen.workflows.simulate import simulate_cages

SHORT = {
    "train_cfg.max_iters": 6,
    "train_cfg.val_interval": 2,
    "model.train_cfg.rcnn.mask_rois": 4,
    "model.test_cfg.rpn.max_per_img": 10,
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return simulate_cages(tmp_path_factory.mktemp("tiny") / "data", frames=(5, 1, 1), size=(96, 128))


def train(data, folder, options=SHORT, **arguments):
    return workflow.train(data=data, work_dir=folder, weights="none", cfg_options=options, **arguments)


@pytest.fixture(scope="module")
def run(data):
    return train(data, data.parent / "run")


@pytest.fixture(autouse=True)
def no_curves(run, monkeypatch):
    """Drawing takes longer than these trainings. `run` has drawn its own by now."""
    monkeypatch.setattr(training, "plot_history", lambda *_: None)


def at_step(monkeypatch, step, action):
    original = hooks.RunFolderHook.before_train_iter

    def before_train_iter(self, runner, **arguments):
        original(self, runner, **arguments)
        if runner.iter + 1 == step:
            action(runner)

    monkeypatch.setattr(hooks.RunFolderHook, "before_train_iter", before_train_iter)


def interrupt(runner):
    raise KeyboardInterrupt


def tensors(path):
    return torch.load(path, weights_only=True)["state_dict"]


def test_the_run_folder_keeps_config_versions_seed_curves_and_checkpoints(run):
    kept = sorted(path.name for path in run.folder.glob("[!.]*"))
    assert kept == [
        "best.pth",
        "config.py",
        "curves.png",
        "history.csv",
        "last.pth",
        "run.json",
        "scalars.json",
    ]
    assert (run.info["seed"], run.info["versions"]["torch"].split("+")[0]) == (
        0,
        torch.__version__.split("+")[0],
    )
    assert run.history().iteration.tolist() == [2, 4, 6]


def test_the_card_records_the_training_and_the_scores_of_its_own_step(data, run):
    record = read_checkpoint(run.best)[0].training
    labels = json.loads((data / "annotations/train.json").read_text())
    assert (record.train.images, record.train.birds) == (len(labels["images"]), len(labels["annotations"]))
    assert (record.steps, record.scores["segm_AP"]) == (run.info["best_iteration"], run.info["best_segm_AP"])
    assert record.weights == "none"


def test_six_losses_are_followed_on_training_and_validation_data(run):
    history = run.history()
    for split in ("train", "val"):
        parts = [f"{split}_loss_{part}" for part in ("rpn_cls", "rpn_bbox", "cls", "bbox", "mask")]
        assert history[parts].sum(axis=1).tolist() == pytest.approx(
            history[f"{split}_loss"].tolist(), rel=1e-4
        )


def test_an_existing_run_is_not_overwritten_unasked(data, run, mmhen):
    before = run.last.read_bytes()
    outcome = mmhen("train", "--data", data, "--work-dir", run.folder, "--weights", "none")
    assert (outcome.status, run.last.read_bytes()) == (2, before)
    assert outcome.codes == ["exists"]


@pytest.mark.parametrize("save_every_s", [600, 0], ids=["from a validation", "from between two"])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(
    data, run, tmp_path, monkeypatch, save_every_s
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(hooks, "SAVE_EVERY_S", save_every_s)
        at_step(patch, 4, interrupt)
        train(data, tmp_path / "run")
    resumed = train(data, tmp_path / "run", resume=True)
    torch.testing.assert_close(tensors(resumed.last), tensors(run.last))
    assert resumed.history().train_loss.tolist() == run.history().train_loss.tolist()


@pytest.mark.parametrize(("change", "option"), [({"seed": 1}, "seed"), ({"epochs": 9}, "config")])
def test_a_resume_with_other_settings_is_refused(data, run, change, option, refused):
    with refused("other_settings", path=run.folder, option=option, naming=next(iter(change))):
        train(data, run.folder, resume=True, **change)


def test_runs_that_differ_in_seed_and_in_where_the_data_lies_are_one_row(data, run, tmp_path):
    other = train(shutil.copytree(data, tmp_path / "moved"), tmp_path / "run", seed=1)
    assert list(name_rows([run.folder, other.folder])) == ["lite"]
    assert other.history().train_loss.tolist() != run.history().train_loss.tolist()


def test_a_nan_loss_stops_at_once_and_keeps_the_last_good_checkpoint(data, tmp_path, monkeypatch, refused):
    at_step(monkeypatch, 3, lambda runner: runner.model.roi_head.bbox_head.fc_cls.bias.data.fill_(torch.nan))
    with refused("failed", naming=tmp_path / "run/last.pth") as caught:
        train(data, tmp_path / "run")
    assert " 3," in str(caught.value)
    assert all(tensor.isfinite().all() for tensor in tensors(Run(tmp_path / "run").last).values())


def test_training_stops_when_the_validation_loss_rebounds_and_keeps_the_best(data, tmp_path, monkeypatch):
    losses = iter([3.0, 2.0, 2.5, 2.1, 1.0])
    record = hooks.RunFolderHook._record

    def scripted(self, split, values):
        record(self, split, {"loss": next(losses)} if split == "val" else values)

    monkeypatch.setattr(hooks.RunFolderHook, "_record", scripted)
    options = SHORT | {"train_cfg.val_interval": 1}
    options |= {"default_hooks.checkpoint.best": "val_loss", "default_hooks.checkpoint.patience": 2}
    run = train(data, tmp_path / "run", options)
    assert run.history().val_loss.tolist() == [3.0, 2.0, 2.5, 2.1]
    assert (run.info["best_iteration"], run.info["stopped_early"]) == (2, True)


def test_every_corrupt_image_is_named_before_anything_is_written(data, tmp_path, mmhen):
    copy = shutil.copytree(data, tmp_path / "data")
    broken = sorted(copy.glob("images/*/*.png"))[:2]
    for path in broken:
        path.write_bytes(path.read_bytes()[:300])
    outcome = mmhen("train", "--data", copy, "--work-dir", tmp_path / "run", "--weights", "none")
    assert outcome.status == 2
    assert [problem.path for problem in outcome.problems] == broken
    assert not (tmp_path / "run").exists()


def test_a_missing_data_folder_is_one_line(tmp_path, mmhen):
    outcome = mmhen("train", "--data", tmp_path / "nowhere", "--work-dir", tmp_path / "run")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "nowhere" in outcome.err


def test_a_run_of_days_is_announced_before_its_first_step(data, tmp_path, monkeypatch, capsys):
    at_step(monkeypatch, 1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "run", SHORT | {"train_cfg.max_iters": 10**9})
    assert " days" in capsys.readouterr().err


def test_a_config_that_cannot_fit_in_memory_is_refused(data, tmp_path, monkeypatch, refused):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**29))
    with refused("too_large"):
        train(data, tmp_path / "run", device="cpu")


def test_one_of_mmdetections_own_configs_trains_with_our_parts_and_is_tested(data, tmp_path, mmhen):
    config = tmp_path / "stock.py"
    config.write_text(
        '_base_ = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"\n'
        "model = dict(\n"
        '    backbone=dict(plugins=[dict(cfg=dict(type="CBAM"), position="after_conv3")]),\n'
        '    neck=dict(type="ACFPN", dilations=[3]),\n'
        ")\n"
    )
    small = [
        *(
            f"{split}_dataloader.dataset.pipeline.{step}.scale=(96,96)"
            for split, step in [("train", 2), ("val", 1), ("test", 1)]
        ),
        *(
            f"{split}_dataloader.{key}"
            for split in ("train", "val")
            for key in ("num_workers=0", "persistent_workers=False")
        ),
        "model.train_cfg.rcnn.sampler.num=8",
        "model.test_cfg.rpn.max_per_img=5",
    ]
    arguments = "--data", data, "--work-dir", tmp_path / "run", "--weights", "none", "--epochs", 0.3
    assert mmhen("train", config, *arguments, "--cfg-options", *small).status == 0
    assert mmhen("test", tmp_path / "run", "--json", tmp_path / "scores.json").status == 0
    assert 0 <= json.loads((tmp_path / "scores.json").read_text())["segm"]["AP"] <= 1


@pytest.mark.parametrize("option", ["model.neck.in_channels=[1,2,3]", "model.neck.widht=3"])
def test_a_model_that_cannot_be_built_is_one_line(data, tmp_path, mmhen, option):
    outcome = mmhen("train", "--data", data, "--work-dir", tmp_path / "run", "--cfg-options", option)
    assert (outcome.codes, outcome.err.count("\n"), list(tmp_path.iterdir())) == (["malformed"], 1, [])


def test_a_resume_after_an_image_was_replaced_is_refused(data, run, tmp_path, refused):
    copy = shutil.copytree(data, tmp_path / "data")
    first, second, *_ = sorted(copy.glob("images/*/*.png"))
    shutil.copy(second, first)
    with refused("other_inputs", path=run.folder, naming="images"):
        train(copy, run.folder, resume=True)


def test_an_unfinished_run_does_not_pass_for_a_finished_one(run, tmp_path, mmhen):
    copy = Run(shutil.copytree(run.folder, tmp_path / "run"))
    assert "--resume" not in mmhen("test", copy.folder).err
    copy.update(status="running")
    assert "--resume" in mmhen("test", copy.folder).err


def test_overwrite_keeps_what_a_person_added_or_changed(data, run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "notes").mkdir()
    theirs = ["notes/why.txt", "hens.onnx", "history.csv", "config.py"]
    for name in theirs:
        (folder / name).write_text(name)
    new = train(data, folder, SHORT | {"train_cfg.max_iters": 2}, overwrite=True)
    assert [(folder / name).read_text() for name in theirs] == theirs
    assert new.history().iteration.tolist() == [2]
    assert (folder / "config.new.py").is_file()


def test_a_training_goes_on_when_its_files_are_saved_by_a_person(data, run, tmp_path, monkeypatch):
    def save(runner):
        (runner.run.folder / "history.csv").write_bytes(b"\xc9poque;loss\r\n1,5;2\r\n")
        runner.run.last.write_text("another model")

    at_step(monkeypatch, 3, save)
    new = train(data, tmp_path / "run")
    torch.testing.assert_close(tensors(new.last), tensors(run.last))
    assert new.history().train_loss.tolist() == run.history().train_loss.tolist()
    assert (new.folder / "history.csv").read_bytes().startswith(b"\xc9poque")
    assert (new.folder / "last.replaced-1.pth").read_text() == "another model"


def test_a_folder_with_other_files_or_with_the_config_is_refused(data, run, tmp_path, refused):
    (tmp_path / "notes.txt").touch()
    with refused("not_our_output", path=tmp_path):
        train(data, tmp_path, overwrite=True)
    with refused("holds_input", path=run.folder):
        train(data, run.folder, config=run.folder / "config.py", overwrite=True)


def test_an_unfinished_run_of_the_first_release_is_resumed(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    run = Run(Path("reproduction/runs/tiny/seed0"))
    finished = run.info
    (run.folder / "run.json").write_text(json.dumps(finished | {"status": "running"}))
    (run.folder / "notes.txt").write_text("Mine.")
    workflow.train("tiny.py", "data", run.folder, resume=True)
    same = [key for key in finished if key not in ("data", "train_seconds")]
    assert [run.info[key] for key in same] == [finished[key] for key in same]
    assert [path.name for path in run.folder.glob("history*")] == ["history.csv"]
    assert (run.folder / "notes.txt").read_text() == "Mine."
