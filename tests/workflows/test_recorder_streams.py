"""Bare and anamorphic streams, in every command that reads video."""

import json
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest

from mmhen.inference.model import Model
from mmhen.io.image import read_image
from mmhen.io.thermal import ThermalOptions
from mmhen.io.video.rate import at_rate, given_rate
from mmhen.io.video.reader import read_video
from mmhen.jobs.cluster import _RemoteJob
from mmhen.structures import Instances, Mask, ModelCard
from mmhen.workflows.analyze import analyze
from mmhen.workflows.frames import frames
from mmhen.workflows.predict import predict
from mmhen.workflows.temperature import temperature
from mmhen.workflows.track import track


class White(Model):
    def __init__(self):
        super().__init__(ModelCard("white", ("preening",), 0.5, {}, [], (48, 64), (20, 20), ""), 10)

    def run(self, pixels, min_score, widen):
        return Instances.of(pixels.shape[:2], [0], [Mask.from_pixels(pixels[..., 0] > 150)], scores=0.9)


def film(path, aspect=None):
    """20 frames of a white square that moves to the right. The header says 25 frames a second."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, width=64, height=48)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for number in range(20):
            pixels = np.random.default_rng(0).integers(30, 90, (48, 64, 1), np.uint8).repeat(3, axis=2)
            pixels[10:30, 4 + number : 24 + number] = 220
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    return path


def run_analyze(footage, out, **options):
    return analyze(White(), footage, out, birds=1, report=False, **options).budget["observed_s"][0]


def run_predict(footage, out, **options):
    predict(White(), footage, out, **options)
    return list(read_video(next(out.rglob("*.mp4"))))[-1].time_s * 20 / 19


def run_frames(footage, out, **options):
    return frames(footage, out, count=2, **options)[0].duration_s * 20 / 19


def run_temperature(footage, out, **options):
    temperature(White(), footage, out, thermal=ThermalOptions(range=(20, 42), palette="white-hot"), **options)
    return pd.read_csv(out / "temperatures.csv")["time_s"].max() * 20 / 19


def run_track(footage, _, **options):
    return track(White(), footage, **options).observed_s


@pytest.mark.parametrize("length_s", [run_analyze, run_predict, run_frames, run_temperature, run_track])
def test_a_bare_stream_needs_its_rate_and_other_video_takes_none(tmp_path, refused, length_s):
    stream = film(tmp_path / "footage" / "hens.h264")
    with refused("missing_option", option="fps", path=stream):
        length_s(stream.parent, tmp_path / "out")
    assert length_s(stream.parent, tmp_path / "out", fps=4) == pytest.approx(5)
    with refused("conflict", option="fps"):
        length_s(film(tmp_path / "a.mp4"), tmp_path / "other", fps=4)


def test_a_corrected_rate_does_not_reuse_what_was_saved_at_the_wrong_one(tmp_path):
    stream = film(tmp_path / "hens.h264")
    for length_s in run_analyze, run_frames:
        out = tmp_path / length_s.__name__
        assert length_s(stream, out, fps=10) == pytest.approx(2)
        assert length_s(stream, out, fps=4, overwrite=True) == pytest.approx(5)
    again = analyze(tmp_path / "run_analyze", out=tmp_path / "again", report=False)
    assert again.budget["observed_s"][0] == pytest.approx(5)


def test_a_worker_reads_at_the_rate_of_the_command(tmp_path):
    with at_rate(4):
        job = _RemoteJob(lambda _: given_rate(), None, tmp_path)
    assert job()[0] == 4


def test_key_frames_zones_and_overlays_of_anamorphic_video_are_as_a_player_shows_it(tmp_path):
    video = film(tmp_path / "pen.mp4", Fraction(2))
    assert read_image(frames(video, tmp_path / "frames", count=1)[0].files[0]).shape == (48, 128, 3)
    shape = {"label": "feeder", "points": [[0, 0], [128, 48]], "shape_type": "rectangle"}
    zones = tmp_path / "zones.json"
    zones.write_text(
        json.dumps({"shapes": [shape], "imagePath": "a.png", "imageWidth": 128, "imageHeight": 48})
    )
    run_analyze(video, tmp_path / "out", zones=zones, annotate=True, min_bout_s=0)
    assert pd.read_csv(tmp_path / "out" / "bouts.csv")["x"][0] == pytest.approx(2 * 23.5, abs=1)
    assert next(read_video(tmp_path / "out" / "annotated.mp4")).pixels.shape == (48, 128, 3)
