"""The guides' commands, as they are printed, on a little simulated footage and a token schedule."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from mmhen.imaging.outline import outlines
from mmhen.io.boris.project import Event, Media, write_events
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate import cages, pens
from mmhen.simulate.cage_footage import CageCamera
from mmhen.structures import Size

DOCS = Path(__file__).parents[1] / "docs"
SHORT = ["--cfg-options", "train_cfg.max_iters=2", "model.test_cfg.rpn.max_per_img=30"]
NARROW = """
    --epochs 0.01 --cfg-options load_from=None model.backbone.init_cfg=None model.test_cfg.rpn.max_per_img=4
    model.backbone.base_channels=8 model.backbone.stem_channels=8 model.neck.in_channels=[32,64,128,256]
    model.roi_head.bbox_head.fc_out_channels=8 model.roi_head.mask_head.num_convs=0
    model.train_cfg.rcnn.sampler.num=4 train_dataloader.dataset.{inner}pipeline.1.scale=(64,64)
    val_dataloader.dataset.pipeline.1.scale=(64,64) test_dataloader.dataset.pipeline.1.scale=(64,64)
"""


def film(path, size, shots):
    with VideoWriter(Path(path), size) as video:
        for time_s, pixels in shots:
            video.write(pixels, time_s)


def label_frames(truth_of, classes):
    """Stands in for the person at Labelme. `truth_of(video, time_s)` gives a frame's birds."""
    for listing in Path("frames").glob("*/frames.csv"):
        for row in pd.read_csv(listing).itertuples():
            birds = truth_of(listing.parent.name, row.time_s)
            shapes = [
                {"label": classes[label], "group_id": number, "points": outline.tolist()}
                for number, (label, mask) in enumerate(zip(birds.labels, birds.masks, strict=True))
                for outline in outlines(mask, birds.size)
            ]
            content = {"shapes": shapes, "imagePath": row.file_name}
            (listing.parent / row.file_name).with_suffix(".json").write_text(json.dumps(content))


def follow(guide, mmhen, label, more):
    text = (DOCS / guide).read_text("utf-8")
    for sheet in re.findall(r"```csv\n(.*?)```", text, re.DOTALL):
        Path("sheet.csv").write_text(sheet)
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        program, command, *words = shlex.split(line)
        if program == "labelme":
            label()
            continue
        outcome = mmhen(command, *words, *more.get(command, []))
        assert (program, outcome.status) == ("mmhen", 0), f"{line}\n{outcome.err}"
    promised = re.findall(r"`(\w+/[\w/]+\.\w+)`", text)
    assert len(promised) > 5
    assert [name for name in promised if not Path(name).is_file()] == []


def groups(data):
    counts = json.loads(Path(data, "prepare.json").read_text("utf-8"))["counts"]
    return {split: counts[split]["groups"] for split in ("train", "val", "test")}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_guide_to_caged_hens(mmhen, trained_run):
    size, truth = Size(144, 192), {}
    for number in 1, 2, 3:
        shots = list(CageCamera(number, 90, fixed_range=True, size=size, step_s=30).shots())
        film(f"footage/cage{number}.mp4", size, [(shot.time_s, shot.pixels) for shot in shots])
        truth |= {(f"cage{number}", shot.time_s): shot.truth.instances for shot in shots}
    more = {"train": ["--weights", trained_run, *SHORT], "reproduce": NARROW.format(inner="dataset.").split()}
    follow("guide_cages.md", mmhen, lambda: label_frames(lambda *key: truth[key], cages.CLASSES), more)
    assert sorted(groups("data/caged_ir").values()) == [["cage1"], ["cage2"], ["cage3"]]
    assert pd.read_csv("work_dirs/caged_ir/table4.csv").dropna(subset="ours").row.nunique() == 4
    assert set(pd.read_csv("temperatures/temperatures.csv").cage) == {"cage1", "cage2", "cage3"}


def test_the_guide_to_preening(mmhen):
    size, times, truth = Size(144, 192), [0, 0.5, 1, 1.5, 60, 60.5], {}
    for day in 1, 2, 3:
        for number in 1, 2:
            pen = truth[f"day{day}_pen{number}"] = pens.Pen(size, 10 * day + number, 61)
            film(f"footage/day{day}/pen{number}.mp4", size, [(at, pen.frame(at).pixels) for at in times])
    video = Media("footage/day3/pen1.mp4", 0, 61, 2)
    write_events(Path("scoring.boris"), {"mine": [Event("", "preening", 0, 60.5)]}, {"mine": [video]})

    def label():
        label_frames(lambda video, time_s: truth[video].frame(time_s).instances, pens.CLASSES)

    follow("guide_preening.md", mmhen, label, {"train": SHORT, "reproduce": NARROW.format(inner="").split()})
    assert groups("data/preening") == {"train": ["day1"], "val": ["day2"], "test": ["day3"]}
    assert pd.read_csv("behaviour/budget.csv").treatment.tolist() == ["control", "dust bath"]
