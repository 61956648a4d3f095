"""Faults in `predict`, with a model that costs nothing: its one bird is the white part of the frame."""

import errno
import json
import os
import shutil
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import av
import numpy as np
import pytest

from mmhen.errors import InputError
from mmhen.inference.model import Model
from mmhen.inference.prediction import job
from mmhen.io.image import write_image
from mmhen.io.labels import read_labels
from mmhen.io.video import reader as video
from mmhen.io.video.reader import read_video
from mmhen.jobs import chunks
from mmhen.structures import Instances, Mask, ModelCard
from mmhen.workflows.predict import predict as predict_at_any_scale

FRAMES = 3 + 2 * 12
# These tests count the calls of the model, to which the search for the scale would add.
predict = partial(predict_at_any_scale, find_scale=False)


class White(Model):
    workers = 2

    def __init__(self, name="white"):
        super().__init__(ModelCard(name, ("<b>\n=1+1", "hen"), 0.5, {}, [], (48, 64), (12, 12), ""), 10)
        self.calls = count()

    def run(self, pixels, min_score, widen):
        next(self.calls)
        mask, size = Mask.from_pixels(pixels[..., 0] > 200), pixels.shape[:2]
        return Instances.of(size, [0], [mask], scores=0.9) if mask.counts else Instances.of(size)


def picture(number):
    pixels = np.random.default_rng(number).integers(0, 90, (48, 64, 3), dtype=np.uint8)
    if number != 1:
        pixels[8:20, 4 * number : 4 * number + 12] = 255
    return pixels


@pytest.fixture(autouse=True)
def _short_parts(monkeypatch):
    monkeypatch.setattr(job, "CHUNK_FRAMES", 5)


@pytest.fixture
def footage(tmp_path):
    """Images, one of them unreadable, a video with an index and one without."""
    folder = tmp_path / "footage"
    for number in range(3):
        write_image(folder / "stills" / f"{number}.png", picture(number))
    (folder / "stills" / "1b.jpg").write_text("not a picture")
    for name in ("a.mp4", "b.ts"):
        with av.open(str(folder / name), "w") as container:
            stream = container.add_stream("libx264", 4, {"g": "3"}, width=64, height=48)
            for number in range(12):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number), "rgb24")))
            container.mux(stream.encode(None))
    return folder


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def fails_at(renames, footage, out, **options):
    """Whether the disk filled up, after so many files were put in place, before all was done."""
    replace, done = Path.replace, count()

    def failing(source, target):
        if next(done) >= renames:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        try:
            predict(White(), [footage], out, **options)
        except OSError:
            return True
    return False


@pytest.mark.parametrize("to", [None, "via"])
def test_wherever_it_stops_resuming_gives_the_files_of_an_unbroken_run(footage, tmp_path, to):
    inputs, out, redone = footage / "stills" if to else footage, footage / "stills" / "out", []
    whole, expected = predict(White(), [inputs], out, to=to), contents(out)
    shutil.rmtree(out)
    while fails_at(len(redone), inputs, out, to=to):
        assert not (out / "results.json").exists() or contents(out).keys() >= expected.keys()
        model = White()
        assert predict(model, [inputs], out, to=to, resume=True) == whole
        assert contents(out) == expected
        redone.append(next(model.calls))
        shutil.rmtree(out)
    assert set(redone) == ({3, 0} if to else {27, 24, 19, 14, 12, 7, 2, 0})
    model = White()
    assert predict(model, [inputs], out, to=to, resume=True) == whole
    assert (next(model.calls), contents(out)) == (0, expected)
    if to:
        assert [image.path.is_file() for image in read_labels([whole.labels]).images] == [True] * 3


def test_frames_are_numbered_through_and_each_overlay_has_its_videos_times(footage, tmp_path):
    done = predict(White(), [footage], tmp_path / "out")
    rows = json.loads((tmp_path / "out" / "results.json").read_bytes())
    assert (done.frames, done.birds, len(done.unreadable)) == (FRAMES, FRAMES - 3, 1)
    assert [row["image_id"] for row in rows] == [n for n in range(1, FRAMES + 1) if n not in (2, 5, 17)]
    assert [rows[-1][key] for key in ("file_name", "frame", "time_s")] == ["b.ts", 11, 2.75]
    assert [frame.time_s for frame in read_video(tmp_path / "out/overlays/b.mp4")] == list(np.arange(12) / 4)


def test_a_resume_with_anything_else_is_refused_and_loses_nothing(footage, tmp_path, refused):
    out = tmp_path / "out"
    assert fails_at(10, footage, out)
    saved = contents(out)

    def resume(model=None, inputs=footage, **options):
        predict(model or White(), inputs, out, **({"resume": True} | options))

    with refused("unfinished"):
        resume(resume=False)
    with refused("other_settings", option="model"):
        resume(White("other"))
    for option, other in {"threshold": 0.6, "scale": 1, "overlays": False}.items():
        with refused("other_settings", option=option):
            resume(**{option: other})
    with refused("other_inputs"):
        resume(inputs=footage / "stills")
    write_image(footage / "stills" / "0.png", picture(5))
    with refused("other_inputs", naming="stills/0.png"):
        resume()
    assert contents(out) == saved
    assert predict(White(), [footage], out, overwrite=True).frames == FRAMES


def test_a_second_run_is_kept_out_of_a_folder_that_one_is_writing(footage, tmp_path, refused):
    class Interrupted(White):
        workers = 1

        def run(self, pixels, min_score, widen):
            with refused("busy"):
                predict(White("other"), [footage / "a.mp4"], tmp_path / "out", overwrite=True)
            return super().run(pixels, min_score, widen)

    assert predict(Interrupted(), [footage / "stills"], tmp_path / "out").frames == 3


def test_an_earlier_result_stays_whole_until_the_new_one_is_ready(footage, tmp_path):
    predict(White(), [footage], out := tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    earlier = {name: content for name, content in contents(out).items() if name.parts[0] != ".mmhen"}
    assert fails_at(5, footage, out, overwrite=True, overlays=False)
    assert earlier.items() <= contents(out).items()
    predict(White(), [footage], out, resume=True, overlays=False)
    assert {path.name for path in out.iterdir()} == {".mmhen", "results.json", "notes.txt"}


def test_of_a_video_that_breaks_off_every_frame_before_is_kept(footage, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_SECONDS", 1.6)
    done = predict(White(), [footage / "a.mp4"], tmp_path / "out")
    assert (done.frames, len(done.unreadable)) == (7, 1)
    assert len(list(read_video(tmp_path / "out/overlays/a.mp4"))) == 7


def test_a_scale_that_would_take_too_many_tiles_is_refused(tmp_path, refused):
    write_image(tmp_path / "a.png", np.zeros((1000, 1000), np.uint8))
    with refused("too_large", path="a.png", option="scale"):
        predict(White(), [tmp_path / "a.png"], tmp_path / "out", scale=4)
    assert not (tmp_path / "out").exists()


def test_a_slow_model_is_saved_by_the_clock_with_the_same_results(footage, tmp_path, monkeypatch):
    whole = predict(White(), str(footage), tmp_path / "whole")
    monkeypatch.setattr(chunks, "SAVE_EVERY_S", 0)
    out = tmp_path / "out"
    assert fails_at(12, footage, out)
    model = White()
    predict(model, footage, out, resume=True)
    assert next(model.calls) not in (27, 24, 19, 14)
    assert (out / "results.json").read_bytes() == (whole.folder / "results.json").read_bytes()
    assert [frame.time_s for frame in read_video(out / "overlays/a.mp4")] == list(np.arange(12) / 4)


@pytest.mark.parametrize("option", ["resume", "overwrite"])
def test_corrected_labels_and_added_overlays_survive(footage, tmp_path, option):
    predict(White(), footage / "stills", out := tmp_path / "out", to="labelme")
    mine = [out / "labels/0.json", out / "overlays/mine.jpg"]
    for path in mine:
        path.write_text("mine")
    with suppress(InputError):
        predict(White(), footage / "stills", out, to="labelme", **{option: True})
    assert [path.read_text() for path in mine] == ["mine", "mine"]
