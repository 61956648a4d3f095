"""Simulated scenes for the tests of frames, prepare and audit. The `cage` fixture gives them."""

import json

import cv2
import numpy as np

from mmhen.io.image import write_image
from mmhen.io.video.writer import VideoWriter
from mmhen.structures import Instances, Mask, Size


class Cage:
    """A fixed camera on a floor that is far busier than the birds on it."""

    size = Size(160, 200)

    def __init__(self):
        floor = cv2.resize(np.random.default_rng(0).uniform(20, 130, (16, 20)), self.size[::-1])
        floor[:, 10::50] = floor[20::60] = 200
        self.floor = floor.astype(np.uint8)[..., None].repeat(3, axis=2)

    def outlines(self, seed, birds=5):
        rng = np.random.default_rng(seed)
        return [
            cv2.ellipse2Poly(rng.integers(20, (180, 140)).tolist(), (14, 9), rng.integers(180), 0, 360, 30)
            for _ in range(birds)
        ]

    def draw(self, outlines, noise_seed=0):
        pixels = self.floor.copy()
        for outline in outlines:
            cv2.fillPoly(pixels, [outline], (215, 210, 200))
        pixels += np.random.default_rng(noise_seed).integers(0, 6, pixels.shape, dtype=np.uint8)
        masks = [Mask.from_polygons([outline + 0.5], self.size) for outline in outlines]
        return pixels, Instances.of(self.size, [0] * len(masks), masks)

    def scene(self, seed, birds=5):
        return self.draw(self.outlines(seed, birds), seed)

    def film(self, path, starts, seconds, clock=False, first_scene=0):
        """The birds jump to new places at each of `starts`, and are still in between."""
        with VideoWriter(path, self.size) as writer:
            for number in range(seconds * 5):
                scene = first_scene + sum(number / 5 >= start for start in starts) - 1
                pixels, _ = self.draw(self.outlines(scene), noise_seed=number)
                if clock:
                    pixels[:16, :64] = 255 * (number // 5 % 2)
                writer.write(pixels, number / 5)
        return path

    def label(self, path, seed, classes=("hen",) * 5, pixels=None):
        """Write a scene and its Labelme file."""
        outlines = self.outlines(seed, len(classes))
        write_image(path, self.draw(outlines, seed)[0] if pixels is None else pixels)
        shapes = [
            {"label": name, "points": (outline + 0.5).tolist(), "shape_type": "polygon", "group_id": None}
            for name, outline in zip(classes, outlines, strict=True)
        ]
        sheet = {"shapes": shapes, "imagePath": path.name, "imageHeight": 160, "imageWidth": 200}
        path.with_suffix(".json").write_text(json.dumps(sheet), encoding="utf-8")
        return path

    def label_days(self, folder, days=5, each=2):
        for number in range(days * each):
            self.label(folder / f"day{number // each + 1}" / f"{number % each}.png", number)
        return folder

    def yolo(self, folder, scenes):
        """`scenes` maps paths such as train/a.png to pixels and birds, which are written as boxes."""
        for name, (pixels, birds) in scenes.items():
            split, file = name.split("/")
            write_image(path := folder / split / "images" / file, pixels)
            corners = birds.boxes / np.tile(birds.size[::-1], 2)
            rows = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
            (folder / split / "labels").mkdir(exist_ok=True)
            text = "".join(f"0 {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for x, y, w, h in rows)
            (folder / split / "labels" / f"{path.stem}.txt").write_text(text)
        splits = "".join(f"{split}: {split}/images\n" for split in {name.split("/")[0] for name in scenes})
        (folder / "data.yaml").write_text(f"{splits}names: [hen]\n")
        return folder
