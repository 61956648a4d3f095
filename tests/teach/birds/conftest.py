"""A drawn pen, with stand-ins for SAM, DINOv2 and the student that go by colour alone."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mmhen.inference.model import Model
from mmhen.io.image import write_image
from mmhen.io.model.exported import ExportedFile
from mmhen.structures import Instances, Mask, ModelCard, Size
from mmhen.teach.birds import models, teaching, trial
from mmhen.teach.birds.marks import FrameMarks, Mark, write_marks

SIZE = Size(200, 320)
FLOOR = (90, 60, 30)
BIRD = (240, 240, 240)
FEEDER = (0, 150, 0)
FEEDER_AT = (285, 165)


class Segmenter:
    """Outlines the patch of one colour under a point, or under the middle of a box."""

    def embed(self, pixels):
        return cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)

    def segment(self, embedding, prompts, window_px):
        logits = []
        for x, y in (prompts.reshape(len(prompts), -1, 2).mean(axis=1) / 4).astype(int):
            x, y = np.minimum((x, y), np.subtract(embedding.shape[1::-1], 1))
            is_alike = cv2.inRange(embedding, embedding[y, x] - 70.0, embedding[y, x] + 70.0)
            parts = cv2.connectedComponents(is_alike)[1]
            logits.append(np.where(parts == parts[y, x], 5, -5))
        count = len(prompts)
        return np.array(logits, np.float32)[:, None], np.full((count, 1), 0.9), np.zeros((count, 2), int)


class Describer:
    patch_px = 4

    def describe(self, pixels):
        colours = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) / 255
        vectors = np.dstack([colours, np.ones(colours.shape[:2])])
        return vectors / np.linalg.norm(vectors, axis=2, keepdims=True)


class ColourModel(Model):
    """Finds the patches that are brighter than `level`."""

    level = 200

    def __init__(self, exported, parallel=False):
        super().__init__(exported.card, 1000)

    def run(self, pixels, min_score, widen):
        count, parts = cv2.connectedComponents((pixels.min(axis=2) > self.level).astype(np.uint8))
        masks = [Mask.from_pixels(parts == part) for part in range(1, count)]
        return Instances.of(pixels.shape[:2], [0] * len(masks), masks, scores=0.9)


@pytest.fixture
def foundation(monkeypatch):
    monkeypatch.setattr(models, "load_segmenter", lambda *_: Segmenter())
    monkeypatch.setattr(models, "load_describer", lambda *_: Describer())


@pytest.fixture
def student(foundation, monkeypatch):
    """Nothing is trained. `trainings` holds the labels and the starting weights of each training."""
    card = ModelCard("stand_in", ("chicken",), 0.5, {}, [], SIZE, (0, 0), "")
    state = SimpleNamespace(trainings=[], card=card, model=ColourModel)

    def write(folder, card):
        state.card = card
        (folder / "best.pth").write_text(str(len(state.trainings)))

    def train(folder, labels, labeller, steps, weights, *_):
        state.trainings.append((labels, weights))
        return SimpleNamespace(exported=ExportedFile(card, b""), write=write)

    monkeypatch.setattr(teaching, "_train", train)
    monkeypatch.setattr(teaching, "write_exported", lambda path, _: path.touch())
    monkeypatch.setattr(teaching, "read_exported", lambda _: ExportedFile(replace(state.card), b""))
    monkeypatch.setattr(trial, "ExportedModel", ColourModel)
    return state


class Pen:
    """Six frames in `folder`, each with four birds of 48×28 px and a feeder."""

    size = SIZE
    feeder = FEEDER_AT
    floor = (160, 100)

    def __init__(self, folder):
        self.folder = folder
        self.centres = {}
        for number in range(6):
            places = [
                (40 + 9 * number, 35),
                (200, 30 + 5 * number),
                (50, 150 - 6 * number),
                (170 + 7 * number, 160),
            ]
            self.centres[f"{number}.png"] = places
            write_image(folder / f"{number}.png", self.draw(places))

    @staticmethod
    def draw(centres):
        pixels = np.full((*SIZE, 3), FLOOR, np.uint8) + np.random.default_rng(0).integers(
            0, 20, (*SIZE, 1), np.uint8
        )
        cv2.circle(pixels, FEEDER_AT, 20, FEEDER, -1)
        for centre in centres:
            cv2.ellipse(pixels, centre, (24, 14), 0, 0, 360, BIRD, -1)
        return pixels

    def boxes(self, name):
        return np.array([(x - 24, y - 14, x + 25, y + 15) for x, y in self.centres[name]], float)

    def mark(self, name, *marks):
        """A pair of numbers is a click."""
        marks = tuple(mark if isinstance(mark, Mark) else Mark("click", (mark,)) for mark in marks)
        write_marks((self.folder / name).with_suffix(".json"), FrameMarks(marks), name, SIZE)

    def click_birds(self):
        self.mark("0.png", *self.centres["0.png"][:3])
        self.mark("1.png", *self.centres["1.png"][2:])


@pytest.fixture
def pen(tmp_path):
    return Pen(tmp_path / "pen")
