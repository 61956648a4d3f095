"""Our configs under MMEngine's plain `Runner` and MMDetection's own scripts."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.runner import Runner
from mmengine.structures import InstanceData

from mmhen.engine.checkpoint import read_checkpoint
from mmhen.engine.config import CONFIGS, fit_to_data, inner_dataset, load_config, walk_config
from mmhen.engine.detector import load_detector
from mmhen.io.labels.dataset import read_split
from mmhen.structures import SPLITS
from mmhen.workflows.simulate import simulate_cages

# isort: split
import mmdet

PATHS = {path.stem: path for path in sorted(CONFIGS.glob("[!_]*/*.py"))}
TOOLS = Path(mmdet.__file__).parent / ".mim" / "tools"
METRICS = {"bbox_AP", "segm_AP", "segm_AP50", "threshold"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return simulate_cages(tmp_path_factory.mktemp("plain") / "cages", frames=(2, 1, 1), size=(64, 96))


@pytest.fixture(autouse=True)
def quick_runner(monkeypatch):
    """A runner takes seconds to describe the machine, and to format the config each time that it is saved."""
    monkeypatch.setattr(Runner, "_log_env", lambda *_: None)
    monkeypatch.setattr("mmengine.config.config.FormatCode", lambda text, **_: (text, False), raising=False)
    monkeypatch.setattr("yapf.yapflib.yapf_api.FormatCode", lambda text, **_: (text, False))


def with_data(name, data, folder):
    """The config as it comes, with nothing but a data root and a work folder."""
    config = Config.fromfile(str(PATHS[name]))
    for split in SPLITS:
        inner_dataset(config[f"{split}_dataloader"]).data_root = str(data)
    config.work_dir = str(folder)
    return config


def narrow(name, data, folder, steps=2):
    """A thin network on small images, which validates twice. Its classes and hooks are the config's own."""
    config = with_data(name, data, folder)
    config.load_from = None
    config.log_level = "ERROR"
    config.randomness = {"seed": 0}
    model = config.model
    model.backbone.init_cfg = None
    if model.backbone.type == "ResNet":
        model.backbone.update(depth=18, base_channels=4)
        model.neck.in_channels = [4, 8, 16, 32]
        for node in walk_config([model.neck, model.get("rpn_head"), model.get("roi_head")]):
            node.update({key: 8 for key, value in node.items() if value in (256, 1024)})
        if model.type == "YOLACT":
            model.bbox_head.update(in_channels=8, feat_channels=8)
            model.mask_head.update(in_channels=8, proto_channels=(8, 8, 8, None, 8, 32))
        for node in walk_config([config[f"{split}_dataloader"] for split in SPLITS]):
            if node.get("type") == "Resize":
                node["scale"] = (64, 64)
    if "max_epochs" in config.train_cfg:
        config.train_dataloader.dataset.times = 1
        config.train_cfg.max_epochs = steps
    else:
        config.train_cfg.update(max_iters=steps, val_interval=1)
    return config


class NoBirds(BaseModel):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, inputs, data_samples, mode):
        if mode == "loss":
            return {"loss": self.weight.sum()}
        for sample in data_samples:
            sample.pred_instances = InstanceData(
                bboxes=torch.zeros(0, 4), scores=torch.zeros(0), labels=torch.zeros(0, dtype=torch.long)
            )
        return data_samples


@pytest.mark.parametrize("name", PATHS)
def test_every_config_is_wired_for_the_plain_runner(name, data, tmp_path, monkeypatch):
    """All is the config's own but the network, of which tests/configs takes a real step."""
    monkeypatch.setattr(Runner, "build_model", lambda *_: NoBirds())
    config = with_data(name, data, tmp_path)
    config.update(load_from=None, log_level="ERROR")
    config.train_dataloader.batch_size = 1
    if "max_epochs" in config.train_cfg:
        config.train_cfg.max_epochs = 1
        config.train_dataloader.dataset.dataset.indices = 1
    else:
        config.train_cfg.max_iters = 1
    runner = Runner.from_cfg(config)
    runner.train()
    assert list(tmp_path.glob("best_*.pth"))
    assert set(runner.test()) == METRICS


class Interrupt(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == 1:
            raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["lite", "fpn_r50", "yolact_r101", "r101"])
def test_a_config_trains_validates_saves_resumes_and_tests(name, data, tmp_path):
    config = narrow(name, data, tmp_path)
    first = Runner.from_cfg(config)
    first.register_hook(Interrupt())
    with pytest.raises(KeyboardInterrupt):
        first.train()
    assert (tmp_path / "iter_1.pth").is_file()

    config.resume = True
    resumed = Runner.from_cfg(config)
    steps = []
    watch = Hook()
    watch.before_train_iter = lambda runner, **_: steps.append(runner.iter)
    resumed.register_hook(watch)
    resumed.train()
    assert steps == [1]
    assert [path.name for path in tmp_path.glob("iter_*.pth")] == ["iter_2.pth"]
    (best,) = tmp_path.glob("best_val_loss_*" if name == "r101" else "best_segm_AP_*")

    config.update(resume=False, load_from=str(tmp_path / "iter_2.pth"))
    tester = Runner.from_cfg(config)
    assert set(tester.test()) == METRICS
    torch.testing.assert_close(tester.model.state_dict(), resumed.model.state_dict())

    # mmhen opens what their runner saved, with a loader that runs no code.
    for path in best, tmp_path / "iter_2.pth":
        assert load_detector(path, "cpu").classes == read_split(data, "train").classes


def test_the_default_model_is_fitted_to_its_data_as_by_mmhen(data, tmp_path, mmhen, monkeypatch):
    monkeypatch.setattr("mmhen.engine.metric.choose_threshold", lambda *_, **__: 0.123)
    runner = Runner.from_cfg(narrow("lite", data, tmp_path, steps=1))
    runner.train()
    ours = fit_to_data(load_config(PATHS["lite"]), data)
    card, _ = read_checkpoint(tmp_path / "iter_1.pth")
    assert card.model["rpn_head"]["anchor_generator"]["scales"] == ours.model.rpn_head.anchor_generator.scales
    assert runner.model.roi_head.bbox_head.num_classes == len(card.classes) == 4
    assert runner.val_dataloader.dataset[0]["inputs"].shape == (3, 64, 96)
    assert (card.threshold, len(card.seen)) == (0.123, 2)
    assert mmhen("test", tmp_path / "iter_1.pth").status == 0


def test_the_preening_configs_stop_when_the_validation_loss_no_longer_falls(data, tmp_path):
    config = narrow("r101", data, tmp_path, steps=9)
    config.optim_wrapper.optimizer.lr = 0
    runner = Runner.from_cfg(config)
    runner.train()
    assert runner.iter == 4
    assert [path.name for path in tmp_path.glob("best_*")] == ["best_val_loss_iter_1.pth"]


def test_their_test_loop_gives_mmhens_score_for_its_checkpoint(trained_run, cages, tmp_path):
    config = with_data("lite_acfpn_cbam", cages, tmp_path)
    config.update(load_from=str(trained_run / "best.pth"), log_level="ERROR")
    # mmhen validates on fainter detections than MMDetection keeps.
    config.model.test_cfg.rcnn.score_thr = 0.001
    expected = pd.read_csv(trained_run / "history.csv").segm_AP.max()
    assert Runner.from_cfg(config).val()["segm_AP"] == pytest.approx(expected, abs=0.01)
    assert expected > 0.1


def test_their_runner_does_not_resume_from_our_checkpoint(trained_run, cages, tmp_path, refused):
    config = narrow("lite_acfpn_cbam", cages, tmp_path)
    config.update(load_from=str(trained_run / "last.pth"), resume=True)
    with refused("unsupported", path=trained_run / "last.pth"):
        Runner.from_cfg(config).train()


def test_mmengines_own_checkpoint_hook_saves_a_card_too(data, tmp_path, refused):
    config = narrow("r101", data, tmp_path, steps=1)
    config.default_hooks.checkpoint = {"type": "CheckpointHook", "by_epoch": False}
    Runner.from_cfg(config).train()
    path = tmp_path / "iter_1.pth"
    assert load_detector(path, "cpu").threshold == 0.7

    content = torch.load(path, weights_only=False)
    del content["mmhen"]
    torch.save(content, path)
    with refused("unsupported", path=path):
        load_detector(path, "cpu")


def test_a_missing_data_root_is_named(tmp_path, refused):
    config = narrow("lite", "", tmp_path)
    with refused("missing_option"):
        Runner.from_cfg(config).train()


def test_their_scripts_train_and_test(data, tmp_path):
    roots = [f"{split}_dataloader.dataset.data_root={data.as_posix()}" for split in SPLITS]
    options = ["--work-dir", tmp_path, "--cfg-options", *roots]

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    run(TOOLS / "train.py", PATHS["lite"], *options, "train_cfg.max_iters=1", "model.backbone.init_cfg=None")
    assert list(tmp_path.glob("*/vis_data/scalars.json"))

    guide = (Path(__file__).parents[3] / "docs" / "engineering.md").read_text(encoding="utf-8")
    way_round = guide.partition('python -c "')[2].partition('"')[0]
    outputs = ["--out", tmp_path / "birds.pkl", "--show-dir", "shown"]
    run("-c", way_round, TOOLS / "test.py", PATHS["lite"], tmp_path / "iter_1.pth", *outputs, *options)
    assert (tmp_path / "birds.pkl").is_file()
    assert len(list(tmp_path.glob("*/shown/*"))) == 1
