"""The tutorials' commands as they are printed, on a little simulated footage and a token schedule."""

import json
import re
import runpy
import shlex
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest

from mmhen.imaging.outline import outlines
from mmhen.io.boris.project import Event, Media, write_events
from mmhen.io.video.writer import VideoWriter
from mmhen.review.server import ReviewServer
from mmhen.simulate import cages, pens
from mmhen.simulate.cage_footage import CageCamera
from mmhen.simulate.ethogram_flock import BEHAVIOURS
from mmhen.simulate.ethogram_pen import EthogramPen
from mmhen.structures import Instances, Mask, Size
from mmhen.teach.birds.folder import TeachingFolder
from mmhen.teach.birds.marks import FrameMarks, Mark
from mmhen.workflows.demo import demo, person, trial
from mmhen.workflows.prepare import prepare
from mmhen.workflows.simulate import simulate_cages
from mmhen.workflows.teach_birds import teach_birds

ROOT = Path(__file__).parents[1]
SIZE = Size(144, 192)
SHORT = ["--cfg-options", "train_cfg.max_iters=2", "model.test_cfg.rpn.max_per_img=30"]
NARROW = """
    --epochs 0.01 --cfg-options load_from=None model.backbone.init_cfg=None model.test_cfg.rpn.max_per_img=4
    model.backbone.base_channels=8 model.backbone.stem_channels=8 model.neck.in_channels=[32,64,128,256]
    model.roi_head.bbox_head.fc_out_channels=8 model.roi_head.mask_head.num_convs=0
    model.train_cfg.rcnn.sampler.num=4 train_dataloader.dataset.{inner}pipeline.1.scale=(64,64)
    val_dataloader.dataset.pipeline.1.scale=(64,64) test_dataloader.dataset.pipeline.1.scale=(64,64)
"""


# The fixtures that stand in for SAM, DINOv2 and the training of a teaching.
TEACHING = runpy.run_path(str(ROOT / "tests/teach/birds/conftest.py"))
foundation = TEACHING["foundation"]
student = TEACHING["student"]


class WhiteBirds:
    """Stands in for the taught model. The simulated hens are the only large things that are white."""

    classes = ("chicken",)
    threshold = 0.5

    def detect(self, frame, *_, **__):
        count, parts = cv2.connectedComponents((frame.pixels[..., 2] > 130).astype(np.uint8))
        masks = [Mask.from_pixels(parts == part) for part in range(1, count)]
        masks = [mask for mask in masks if mask.area > 40]
        return Instances.of(frame.pixels.shape[:2], [0] * len(masks), masks, scores=0.9)


@pytest.fixture
def stand_in_models(student, monkeypatch):
    monkeypatch.setattr(person, "_CLIPS_PER_BEHAVIOUR", 6)
    monkeypatch.setattr(person, "_MOMENTS_PER_PEN", 1)
    monkeypatch.setattr(student.model, "level", 130)
    monkeypatch.setattr("mmhen.inference.spec.ModelSpec.open", lambda _: WhiteBirds())
    with runpy.run_path(str(ROOT / "tests/yard.py"))["Yard"].without_downloads():
        yield


def film(path, shots):
    with VideoWriter(Path(path), SIZE) as video:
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


def follow(page, mmhen, more, **stand_ins):
    """Run the page's `sh` blocks, and save its `csv` block as the sheet.

    `more` has further arguments for the commands that begin with its keys. `stand_ins` has a function for
    each other program.
    """
    text = (ROOT / "docs" / page).read_text("utf-8")
    for language, block in re.findall(r"```(sh|csv)\n(.*?)```", text, re.DOTALL):
        if language == "csv":
            Path("sheet.csv").write_text(block)
            continue
        for line in block.splitlines():
            program, command, *words = shlex.split(re.sub(r"^python tools/(\w+)\.py", r"mmhen \1", line))
            if program in stand_ins:
                stand_ins[program](command, *words)
                continue
            start = max(filter(shlex.join([command, *words]).startswith, more), key=len, default=None)
            outcome = mmhen(command, *words, *more.get(start, []))
            assert (program, outcome.status) == ("mmhen", 0), f"{line}\n{outcome.err}"
    steps = text.partition("## More about")[0]
    promised = re.findall(r"`(\w+/[\w/]+\.\w+)`", steps)
    assert len(promised) >= 5
    assert [name for name in promised if not Path(name).is_file()] == []


def groups(data):
    counts = json.loads(Path(data, "prepare.json").read_text("utf-8"))["counts"]
    return {split: counts[split]["groups"] for split in ("train", "val", "test")}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_on_caged_hens(mmhen, trained_run):
    truth = {}
    for number in 1, 2, 3:
        shots = list(CageCamera(number, 90, fixed_range=True, size=SIZE, step_s=30).shots())
        film(f"footage/cage{number}.mp4", [(shot.time_s, shot.pixels) for shot in shots])
        truth |= {(f"cage{number}", shot.time_s): shot.truth.instances for shot in shots}

    def labelme(_):
        label_frames(lambda *key: truth[key], cages.CLASSES)

    follow("tutorial_cages.md", mmhen, {"train": ["--weights", trained_run, *SHORT]}, labelme=labelme)
    assert sorted(groups("data/caged_ir").values()) == [["cage1"], ["cage2"], ["cage3"]]
    assert set(pd.read_csv("temperatures/temperatures.csv").cage) == {"cage1", "cage2", "cage3"}
    assert {"huddling_low", "huddling_high"} <= set(pd.read_csv("huddles/activity.csv"))


def export_as_yolo(_, mode, *settings):
    """Stands in for Ultralytics, with a model that finds exactly the labelled birds."""
    settings = dict(setting.split("=") for setting in settings)
    assert Path(settings["data"]).is_file()
    if mode == "val":
        coco = json.loads(Path(f"data/caged_ir/annotations/{settings['split']}.json").read_text("utf-8"))
        folder = Path("runs/segment", settings["name"])
        folder.mkdir(parents=True)
        (folder / "predictions.json").write_text(
            json.dumps([bird | {"score": 0.9} for bird in coco["annotations"]])
        )


def test_the_tutorial_on_the_papers(mmhen, trained_run):
    shutil.copytree(ROOT / "configs", "configs")
    prepare(simulate_cages("cages", (3, 2, 2), SIZE), "data/caged_ir")
    truth = {}
    for day in 1, 2, 3:
        for number in 1, 2:
            pen = truth[f"day{day}_pen{number}"] = pens.Pen(SIZE, 10 * day + number, 61)
            film(f"footage/day{day}/pen{number}.mp4", [(at, pen.frame(at).pixels) for at in (0, 1, 60, 60.5)])

    def labelme(_):
        label_frames(lambda video, time_s: truth[video].frame(time_s).instances, pens.CLASSES)

    more = {
        "train": ["--weights", trained_run, *SHORT],
        "train configs/preening/r101.py": NARROW.format(inner="").split(),
        # One of its rows has been trained already.
        "reproduce preening": [*NARROW.format(inner="").split(), "--dry-run"],
        "reproduce caged_ir": NARROW.format(inner="dataset.").split(),
    }
    follow("tutorial_papers.md", mmhen, more, labelme=labelme, yolo=export_as_yolo)
    assert groups("data/preening") == {"train": ["day1"], "val": ["day2"], "test": ["day3"]}
    assert pd.read_csv("work_dirs/caged_ir/table4.csv").dropna(subset="ours").row.nunique() == 4
    assert pd.read_csv("against_yolo/table.csv").segm_AP.iloc[-1] == pytest.approx(1)


def click_birds(run, pen_of_video):
    folder = TeachingFolder(run)
    for name, frame in list(folder.frames.items())[:2]:
        hens = pen_of_video[Path(frame.source).resolve()].frame(frame.time_s).birds[:5]
        marks = tuple(Mark("box", (hen.box[:2], hen.box[2:])) for hen in hens)
        folder.write_marks(name, FrameMarks(marks))


def assert_scans_give_the_true_shares(results, true_pens):
    budget = pd.read_csv(results / "budget.csv", dtype={"recording": str})
    assert set(budget.behaviour) == set(BEHAVIOURS)
    for name, pen in true_pens.items():
        labels = [pen.labels_at(time_s) for time_s in np.arange(0, pen.duration_s, 0.05)]
        shares = np.bincount(np.ravel(labels), minlength=len(BEHAVIOURS)) / np.size(labels)
        found = budget[budget.recording == name].set_index("behaviour").corrected_share
        assert found[list(BEHAVIOURS)].tolist() == pytest.approx(shares, abs=0.03)


def test_the_tutorial_on_a_behaviour_trial(mmhen, stand_in_models, monkeypatch):
    pen_of_video = {}
    for week in 30, 40:
        for number in 1, 2, 3, 4:
            video = Path(f"footage/week{week}/pen{number}.mp4").resolve()
            pen = pen_of_video[video] = EthogramPen(SIZE, week + number, 3, birds=20)
            film(video, [(index / 5, pen.frame(index / 5).pixels) for index in range(15)])
    scored = Media("footage/week30/pen1.mp4", 0, 3, 5)
    write_events(Path("scoring.boris"), {"mine": [Event("", "resting", 0, 3)]}, {"mine": [scored]})

    def recordings():
        summary = json.loads(Path("results/analysis.json").read_text("utf-8"))
        return {
            one["name"]: pen_of_video[Path(one["clips"][0]["path"]).resolve()]
            for one in summary["recordings"]
        }

    def teach():
        click_birds(Path("work_dirs/hens"), pen_of_video)
        teach_birds(out="work_dirs/hens", resume=True)

    visits = [
        teach,
        lambda: None,
        lambda: person.name_clips(recordings(), Path("results")),
        lambda: person.make_scans(recordings(), Path("results/scans.csv")),
    ]
    monkeypatch.setattr(ReviewServer, "wait", lambda _: visits.pop(0)())
    more = {
        "teach birds": ["--frames", 3, "--no-browser"],
        "review": ["--no-browser"],
        # The report is slow, so only the last analysis writes it.
        "analyze work_dirs": ["--no-report"],
        "analyze results --classifier": ["--no-report"],
    }
    follow("tutorial_behaviour.md", mmhen, more)
    assert not visits
    assert_scans_give_the_true_shares(Path("results"), recordings())
    assert {"treatment", "age"} <= set(pd.read_csv("results/differences.csv").factor)
    needed_in_r = {
        "behaviour",
        "count",
        "out_of",
        "treatment",
        "age",
        "pen",
        "day",
        "hour",
        "corrected_share",
    }
    assert needed_in_r <= set(pd.read_csv("results/mixed_model.csv"))


def test_the_demos_short_route_ends_in_corrected_shares(stand_in_models, monkeypatch):
    for name, value in {"PENS": 2, "SIZE": SIZE, "VIDEO_S": 4, "VIDEO_FPS": 5, "TEACHING_FRAMES": 2}.items():
        monkeypatch.setattr(trial, name, value)
    monkeypatch.setattr("mmhen.workflows.demo.cages.run_cages", lambda *_: SimpleNamespace(to_json=dict))
    monkeypatch.setattr(trial, "analyze", partial(trial.analyze, report=False))
    results = demo("demo").trial / "results"
    true_pens = {"1": EthogramPen(SIZE, 1, 4, 20), "2": EthogramPen(SIZE, 2, 4, 20, dustbathing=8)}
    assert_scans_give_the_true_shares(results, true_pens)
