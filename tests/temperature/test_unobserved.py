import cv2
import numpy as np
import pandas as pd
import pytest

from mmhen.io.thermal import ThermalOptions
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate.cages import RANGE_C, Cage
from mmhen.structures import Size
from mmhen.structures.thermal import grey_picture
from mmhen.temperature import jobs
from mmhen.workflows.temperature import temperature

SIZE = Size(96, 128)
CAGE = Cage(SIZE, seed=0, birds=5)
THERMAL = ThermalOptions(palette="white-hot", range=RANGE_C)


class Truth:
    classes = ("half", "whole", "few", "many")
    threshold = 0.5

    def __init__(self, dies_at_s=None):
        self.dies_at_s = dies_at_s

    def detect(self, frame, min_score=None):
        if frame.time_s == self.dies_at_s:
            raise KeyboardInterrupt
        birds = CAGE.frame(0).instances
        return birds if frame.pixels.mean() > 30 else birds[:0]


@pytest.mark.parametrize("trouble", ["frozen", "card"])
def test_a_video_gives_no_readings_while_it_is_not_live(tmp_path, monkeypatch, trouble):
    monkeypatch.setattr(jobs, "CHUNK_FRAMES", 8)
    monkeypatch.setattr("mmhen.temperature.report.page.TemperaturePage.add_timeline", lambda *_: None)
    card = cv2.putText(np.zeros((*SIZE, 3), np.uint8), "NO VIDEO", (30, 50), 0, 0.4, (255, 255, 255))
    with VideoWriter(film := tmp_path / "a.mp4", SIZE) as writer:
        for time_s in range(0, 240, 10):
            if not 70 < time_s < 160:
                picture = grey_picture(CAGE.frame(time_s).celsius, RANGE_C)
            elif trouble == "card":
                picture = card
            writer.write(picture, time_s)
    with pytest.raises(KeyboardInterrupt):
        temperature(Truth(dies_at_s=160), film, tmp_path / "out", thermal=THERMAL)
    done = temperature(Truth(), film, tmp_path / "out", thermal=THERMAL, resume=True)
    live = [time_s for time_s in range(0, 240, 10) if not 70 < time_s < 160]
    assert pd.read_csv(done.folder / "temperatures.csv").time_s.unique().tolist() == live
    frames = pd.read_csv(done.folder / "frames.csv")
    assert frames.time_s[frames.note.isna()].tolist() == frames.time_s[frames.background_c.notna()].tolist()
    assert done.frames == len(live)
