"""Every config of both papers: what its row varies, its weights, and a real step."""

import copy
import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
import yaml
from mmengine import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.runner.checkpoint import get_torchvision_models
from mmengine.structures import InstanceData

from mmhen.engine.build import new_card
from mmhen.engine.checkpoint import check_known_parts
from mmhen.engine.config import CONFIGS, fit_to_classes, fit_to_data, inner_dataset, load_config, walk_config
from mmhen.engine.detector import TorchDetector
from mmhen.engine.outputs import detecting, final_stage, to_instances
from mmhen.engine.weights.start import start_from_weights
from mmhen.evaluation.scores import METRICS
from mmhen.models import ACFPN, CBAM, UFPN
from mmhen.models.weights.fit import match_backbone, resnet_blocks
from mmhen.workflows.simulate import simulate_cages

# isort: split
import mmdet
from mmdet.registry import DATASETS, MODELS

PAPERS = ("caged_ir", "preening")
PATHS = {path.stem: path for paper in PAPERS for path in sorted((CONFIGS / paper).glob("*.py"))}
ZOO = Path(mmdet.__file__).parent / ".mim"


@cache
def config_of(name):
    return load_config(PATHS[name])


def build_empty(model):
    with torch.device("meta"):
        return MODELS.build(copy.deepcopy(model)).train()


@cache
def model_of(name):
    return build_empty(config_of(name).model)


def tables_of(paper):
    return yaml.safe_load((CONFIGS / paper / "paper.yml").read_text(encoding="utf-8"))["tables"]


def settings(tree, prefix=""):
    if not isinstance(tree, dict):
        return {prefix: tree}
    return {key: value for name in tree for key, value in settings(tree[name], f"{prefix}{name}.").items()}


def differences(name, baseline):
    ours, theirs = (settings(config_of(one).to_dict()) for one in (name, baseline))
    public = [key for key in ours | theirs if not key.startswith("_") and "_scope_" not in key]
    return {key for key in public if ours.get(key) != theirs.get(key)}


def blocks_of(name):
    return tuple(len(getattr(model_of(name).backbone, f"layer{stage}")) for stage in (1, 2, 3, 4))


def trained_share(module):
    return np.mean([parameter.requires_grad for parameter in module.parameters()])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return simulate_cages(tmp_path_factory.mktemp("rows") / "cages", frames=(2, 1, 1), size=(60, 90))


def test_the_tables_name_all_26_configs_and_no_others():
    for paper, count in zip(PAPERS, (11, 15), strict=True):
        named = {row["config"] for table in tables_of(paper) for row in table["rows"]} - {None}
        assert named == {path.name for path in (CONFIGS / paper).glob("*.py")}
        assert len(named) == count


@pytest.mark.parametrize("paper", PAPERS)
def test_reported_figures_are_fractions_under_the_scorers_names(paper):
    for table in tables_of(paper):
        assert {column.replace(".", "_") for column in table["columns"]} <= {*METRICS, "ms_per_image"}
        for row in table["rows"]:
            assert list(row["reported"]) in ([], table["columns"])
            assert all(0 < value < 1 for key, value in row["reported"].items() if key != "ms_per_image")


def test_the_reported_f1_follows_from_the_reported_precision_and_recall():
    for row in (row["reported"] for table in tables_of("preening") for row in table["rows"]):
        assert row["F1"] == pytest.approx(2 / (1 / row["precision"] + 1 / row["recall"]), abs=0.0011)


LOADERS = tuple(f"{split}_dataloader.dataset.pipeline" for split in ("train", "val", "test"))
BACKBONE = ("model.backbone", "model.neck.in_channels")
VARIED = {
    **dict.fromkeys(
        ["fpn_r50", "fpn_densenet121", "fpn_mobilenetv3", "fpn_convnext_t"], ("fpn_r101", BACKBONE)
    ),
    "fpn_cbam_r101": ("fpn_r101", ("model.backbone.plugins",)),
    "acfpn_r101": ("fpn_r101", ("model.neck.type",)),
    "acfpn_cbam_r101": ("fpn_r101", ("model.backbone.plugins", "model.neck.type")),
    "acfpn_cbam_r101_noaug": ("acfpn_cbam_r101", ("train_dataloader.dataset",)),
    "ufpn_r101": ("fpn_r101", ("model.neck", "model.backbone.out_stem")),
    "yolact_r101": (
        "fpn_r101",
        ("model.type", "model.neck", "model.r", "model.bbox", "model.mask", "model.t", "optim_wrapper.clip"),
    ),
    **dict.fromkeys(
        ["r18", "r34", "r50", "r152", "r1000", "r101_scratch"], ("r101", (*BACKBONE, "load_from"))
    ),
    "r101_imagenet": ("r101", ("load_from",)),
    **dict.fromkeys(["r101_noresize", "r101_pad64"], ("r101", LOADERS)),
    **{
        f"r101_roi{count}": ("r101", ("model.train_cfg.rcnn.sampler.num",))
        for count in (30, 100, 300, 400, 500)
    },
}


@pytest.mark.parametrize("name", sorted(set(PATHS) - {"fpn_r101", "r101"}))
def test_a_row_differs_from_its_baseline_only_in_what_its_table_varies(name):
    baseline, allowed = VARIED[name]
    changed = differences(name, baseline)
    assert changed
    assert [key for key in changed if not key.startswith(allowed)] == []


@pytest.mark.parametrize(
    ("name", "neck", "gates"),
    [
        ("fpn_r101", "FPN", 0),
        ("fpn_cbam_r101", "FPN", 33),
        ("acfpn_r101", ACFPN.__name__, 0),
        ("acfpn_cbam_r101", ACFPN.__name__, 33),
        ("acfpn_cbam_r101_noaug", ACFPN.__name__, 33),
        ("ufpn_r101", UFPN.__name__, 0),
    ],
)
def test_the_ablation_rows_have_their_neck_and_a_trainable_cbam_in_every_bottleneck(name, neck, gates):
    model = model_of(name)
    assert (type(model.neck).__name__, blocks_of(name)) == (neck, (3, 4, 23, 3))
    assert [trained_share(part) for part in model.modules() if isinstance(part, CBAM)] == [1] * gates


def test_yolact_is_one_stage_with_32_prototypes_on_the_baselines_backbone():
    model = model_of("yolact_r101")
    assert not hasattr(model, "rpn_head")
    assert (model.mask_head.protonet[-2].out_channels, blocks_of("yolact_r101")) == (32, (3, 4, 23, 3))


# timm's published counts, less the classifier.
@pytest.mark.parametrize(
    ("name", "millions"),
    [("fpn_r50", 23.51), ("fpn_densenet121", 6.95), ("fpn_mobilenetv3", 2.97), ("fpn_convnext_t", 27.82)],
)
def test_each_backbone_has_its_known_size_and_the_four_strides(name, millions):
    backbone = model_of(name).backbone
    assert sum(parameter.numel() for parameter in backbone.parameters()) / 1e6 == pytest.approx(
        millions, abs=0.01
    )
    maps = backbone(torch.empty(1, 3, 512, 512, device="meta"))
    assert [512 // level.shape[-1] for level in maps] == [4, 8, 16, 32]
    assert [level.shape[1] for level in maps] == model_of(name).neck.in_channels


@pytest.mark.parametrize(
    ("name", "blocks", "layers"),
    [
        ("r18", (2, 2, 2, 2), 18),
        ("r34", (3, 4, 6, 3), 34),
        ("r50", (3, 4, 6, 3), 50),
        ("r101", (3, 4, 23, 3), 101),
        ("r152", (3, 22, 22, 3), 152),
        ("r1000", (248, 248, 247, 247), 2972),
    ],
)
def test_each_depth_has_the_papers_blocks(name, blocks, layers):
    parts = model_of(name).backbone.named_modules()
    convolutions = sum(isinstance(part, torch.nn.Conv2d) and "downsample" not in key for key, part in parts)
    assert (blocks_of(name), convolutions + 1) == (blocks, layers)  # A ResNet's name counts its classifier.


def test_resnet_1000_has_one_and_a_half_billion_parameters_and_feeds_the_pyramid():
    model = model_of("r1000")
    assert round(sum(parameter.numel() for parameter in model.backbone.parameters()) / 1e9, 2) == 1.47
    assert [
        stage[-1].conv3.out_channels for stage in list(model.backbone.children())[-4:]
    ] == model.neck.in_channels


@pytest.mark.parametrize(
    ("name", "weights", "backbone_trains"),
    [
        *[(name, "COCO", False) for name in ("r101", "r50")],
        ("r101_imagenet", "ImageNet", False),
        *[(name, "ImageNet", True) for name in ("r18", "r34", "r152", "r1000")],
        ("r101_scratch", "none", True),
    ],
)
def test_only_the_heads_train_where_the_paper_had_weights(name, weights, backbone_trains):
    config = config_of(name)
    model = model_of(name)
    assert weights == (
        "COCO" if config.get("load_from") else "ImageNet" if config.model.backbone.init_cfg else "none"
    )
    assert trained_share(model.backbone) == backbone_trains
    assert trained_share(model.neck) == trained_share(model.rpn_head) == trained_share(model.roi_head) == 1
    assert model.backbone.layer4[0].norm1.training == (weights == "none")


@pytest.mark.parametrize(
    ("name", "picture", "padded"),
    [
        ("r101", (576, 1024), (1024, 1024)),
        ("r101_noresize", (720, 1280), (736, 1280)),
        ("r101_pad64", (720, 1280), (768, 1280)),
        ("fpn_r101", (512, 512), (512, 512)),
    ],
)
@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_each_resizer_gives_the_papers_size(name, picture, padded, split):
    config = fit_to_classes(config_of(name), ["hen"], (720, 1280))
    steps = [
        step for step in inner_dataset(config[f"{split}_dataloader"]).pipeline if step.type != "PaperAugment"
    ]
    packed = Compose(steps)({"pixels": np.full((720, 1280, 3), 255, np.uint8)})
    (image,) = MODELS.build(config.model.data_preprocessor)(pseudo_collate([packed]))["inputs"]
    white = image[0] > 1
    assert (image.shape[1:], (white.any(1).sum(), white.any(0).sum())) == (padded, picture)


@pytest.mark.parametrize("count", [30, 100, 200, 300, 400, 500])
def test_so_many_rois_are_sampled_and_a_third_lie_on_hens(count):
    head = model_of("r101" if count == 200 else f"r101_roi{count}").roi_head
    hen = InstanceData(bboxes=torch.tensor([[0.0, 0, 50, 50]]), labels=torch.tensor([0]))
    proposals = InstanceData(priors=torch.tensor([[1.0, 1, 50, 50], [70, 70, 90, 90]]).repeat(1000, 1))
    sampled = head.bbox_sampler.sample(head.bbox_assigner.assign(proposals, hen), proposals, hen)
    assert (len(sampled.priors), len(sampled.pos_inds)) == (count, count // 3)


def test_only_the_noaug_row_sees_each_image_once_and_unchanged(data):
    def versions(name):
        dataset = DATASETS.build(fit_to_data(config_of(name), data).train_dataloader.dataset)
        np.random.seed(0)  # noqa: NPY002
        return len(dataset), len({dataset[0]["inputs"].numpy().tobytes() for _ in range(4)}) > 1

    assert versions("acfpn_cbam_r101") == (12, True)
    assert versions("acfpn_cbam_r101_noaug") == (2, False)


@cache
def published_backbone(checkpoint):
    """The tensors that weights of this name hold, without their numbers."""
    with torch.device("meta"):
        if checkpoint.startswith("timm/"):
            name = checkpoint.removeprefix("timm/")
            assert timm.get_pretrained_cfg(name).hf_hub_id == checkpoint
            return timm.create_model(name).state_dict()
        name = checkpoint.removeprefix("torchvision://")
        assert name in get_torchvision_models()
        return torchvision.models.get_model(name).state_dict()


@cache
def published_detector(address):
    index = yaml.safe_load((ZOO / "configs" / "mask_rcnn" / "metafile.yml").read_text(encoding="utf-8"))
    (entry,) = [entry for entry in index["Models"] if entry.get("Weights") == address]
    return build_empty(Config.fromfile(str(ZOO / entry["Config"])).model)


@pytest.mark.parametrize("name", sorted(set(PATHS) - {"r101_scratch"}))
def test_the_default_weights_are_those_of_the_rows_own_backbone(name):
    config = config_of(name)
    model = model_of(name)
    checkpoint = config.model.backbone.init_cfg.checkpoint
    matched = match_backbone(model.backbone, published_backbone(checkpoint), checkpoint)
    covered = resnet_blocks(key.removeprefix("backbone.") for key in matched)
    left_out = resnet_blocks(model.backbone.state_dict()) - covered
    assert len(left_out) == {"r152": 18, "r1000": 940}.get(name, 0)

    if config.get("load_from"):
        published = published_detector(config.load_from)
        ours = model.state_dict()
        theirs = published.state_dict()
        assert (list(ours), model.backbone.style) == (list(theirs), published.backbone.style)
        resized = {key.split(".")[-2] for key in ours if ours[key].shape != theirs[key].shape}
        assert resized == {"fc_cls", "fc_reg", "conv_logits"}


def shrunk(config):
    """A small input and few proposals. All else is the row's own."""
    for node in walk_config([config.train_dataloader, config.test_dataloader]):
        if node.get("type") == "Resize" and "scale" in node:
            node["scale"] = (64, 64)
    if "rpn" in config.model.test_cfg:
        config.model.train_cfg.rpn_proposal.max_per_img = config.model.test_cfg.rpn.max_per_img = 16
    return config


@pytest.mark.parametrize("name", sorted(set(PATHS) - {"r1000"}))
def test_a_row_takes_a_training_step_and_predicts(name, data):
    config = shrunk(fit_to_data(config_of(name), data))
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002
    model = MODELS.build(copy.deepcopy(config.model))
    start_from_weights(model, config, "none")
    learning = [model.neck.lateral_convs[0].conv.weight, list(model.parameters())[-1]]
    before = [parameter.clone() for parameter in learning]

    dataset = DATASETS.build(config.train_dataloader.dataset)
    losses = model.train().train_step(
        pseudo_collate([dataset[0]]), build_optim_wrapper(model, config.optim_wrapper)
    )
    assert all(0 < losses[key] < math.inf for key in ("loss", "loss_cls", "loss_mask"))
    for old, new in zip(before, learning, strict=True):
        assert new.isfinite().all()
        assert not torch.equal(old, new)

    card = new_card(name, config)
    check_known_parts(card, PATHS[name])
    final_stage(model)["max_per_img"] = 8
    batch = TorchDetector(card, model).batch(np.full((60, 90, 3), 90, np.uint8))
    with torch.no_grad(), detecting(model, 0):
        found = model.test_step(batch)[0].pred_instances
    assert len(found.masks) == len(found.scores) > 0
    assert ((found.scores > 0) & (found.scores <= 1)).all()
    masks = to_instances(dict(found.items()), (60, 90)).masks
    assert all(mask.box[2] <= 90 and mask.box[3] <= 60 for mask in masks)
