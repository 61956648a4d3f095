import errno
import io
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.error import URLError

import huggingface_hub
import mmdet
import pytest
import torch
import torchvision
import yaml

from mmhen.engine.config import CONFIGS, load_config
from mmhen.models.weights import source as weights_source
from mmhen.models.weights.source import pretrained_name, resolve_weights


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """The names that a stand-in for Hugging Face holds."""
    names = set()

    def download(name, file):
        if name not in names:
            raise OSError("not found")
        return tmp_path / file

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return names


@pytest.fixture
def hosts_down(monkeypatch):
    asked = []

    def time_out(address, timeout):
        asked.append(address)
        raise URLError("timed out")

    monkeypatch.setattr(weights_source, "urlopen", time_out)
    return asked


def config_of(depth, checkpoint=None, load_from=None):
    init_cfg = checkpoint and dict(type="Pretrained", checkpoint=checkpoint)
    return dict(model=dict(backbone=dict(depth=depth, init_cfg=init_cfg)), load_from=load_from)


def test_a_host_that_is_down_stops_the_run_and_names_the_option(hosts_down, hub, refused):
    hub.add("timm/resnet50.a1_in1k")
    with refused("unavailable", where="torchvision://resnet101", option="weights", naming="timed out"):
        resolve_weights(config_of(101, "torchvision://resnet101"), None, False)
    assert hosts_down == [torchvision.models.ResNet101_Weights.IMAGENET1K_V1.url]


@pytest.mark.parametrize(("depth", "nearest"), [(18, 18), (34, 18), (50, 50), (101, 50), (1000, 50)])
def test_a_substitute_is_the_deepest_resnet_of_the_same_block_that_can_be_had(
    hosts_down, hub, depth, nearest
):
    hub.update({"timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"})
    found = resolve_weights(
        config_of(depth, "torchvision://resnet18", "https://coco.invalid/a.pth"), None, True
    )
    assert (found.source, found.substituted) == (f"timm/resnet{nearest}.a1_in1k", True)
    assert "coco.invalid" in found.note


def test_a_substitute_is_never_random_weights(hosts_down, refused):
    with refused("unavailable", where="torchvision://resnet101"):
        resolve_weights(config_of(101, "torchvision://resnet101"), None, True)


def test_weights_that_can_be_had_are_not_substituted(hub):
    hub.update({"timm/resnet50.tv_in1k", "timm/resnet50.a1_in1k"})
    found = resolve_weights(config_of(50, "timm/resnet50.tv_in1k"), None, True)
    assert (found.source, found.substituted) == ("timm/resnet50.tv_in1k", False)


@pytest.mark.parametrize("name", ["runs/best.pth", "work_dirs/typo", "resnet50", "ftp://host/a"])
def test_a_mistyped_path_is_not_substituted(hub, monkeypatch, tmp_path, name, refused):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work_dirs").mkdir()
    hub.add("timm/resnet50.a1_in1k")
    with refused("not_found", path=Path(name), option="weights"):
        resolve_weights(config_of(50), name, True)


def test_downloads_are_kept_and_two_files_of_one_name_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for value in (1, 2):
        (tmp_path / str(value)).mkdir()
        torch.save({"w": torch.tensor(value)}, tmp_path / str(value) / "best-20240101.pth")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        addresses = [f"http://127.0.0.1:{server.server_port}/{value}/best-20240101.pth" for value in (1, 2)]
        paths = [resolve_weights(config_of(50), address, False).path for address in addresses]
        server.shutdown()
    assert [torch.load(path)["w"] for path in paths] == [1, 2]
    assert resolve_weights(config_of(50), addresses[0], False).path == paths[0]


def test_a_login_page_is_not_kept_as_weights(monkeypatch, tmp_path, refused):
    class Page(io.BytesIO):
        length = None

    monkeypatch.setattr(weights_source, "urlopen", lambda *_, timeout: Page(b"<html>Sign in</html>"))
    with refused("unavailable", option="weights"):
        resolve_weights(config_of(50, "torchvision://resnet50"), None, False)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["torchvision://resnet50", "timm/resnet50.tv_in1k"])
def test_a_full_disk_is_not_taken_for_a_host_that_is_down(monkeypatch, name):
    def fill_the_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(weights_source, "urlopen", lambda *_, timeout: io.BytesIO())
    monkeypatch.setattr(weights_source, "progress_bar", fill_the_disk)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fill_the_disk)
    with pytest.raises(OSError, match="No space") as failure:
        resolve_weights(config_of(50, name), None, True)
    assert failure.value.filename


def test_the_papers_default_addresses_are_in_mmdetections_and_torchvisions_indexes(hosts_down, refused):
    index = Path(mmdet.__file__).parent / ".mim/configs/mask_rcnn/metafile.yml"
    known = {model["Weights"]: model["Name"] for model in yaml.safe_load(index.read_bytes())["Models"]}
    detectors = 0
    for path in sorted((CONFIGS / "preening").glob("*.py")):
        config = load_config(path)
        if config.get("load_from"):
            assert known[config.load_from].startswith(f"mask-rcnn_r{config.model.backbone.depth}_fpn")
            detectors += 1
        elif name := pretrained_name(config.model.backbone.init_cfg):
            with refused("unavailable", option="weights"):
                resolve_weights(config, None, False)
            assert (
                hosts_down.pop()
                == torchvision.models.get_model_weights(name.partition("://")[2]).IMAGENET1K_V1.url
            )
    assert detectors
