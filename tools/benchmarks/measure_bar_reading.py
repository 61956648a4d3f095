"""How often a colour bar's labels are read rightly, refused or misread, on simulated cages.

python tools/benchmarks/measure_bar_reading.py [--stills 100] [--frames 200] [--seed 1]
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmhen.io.thermal import read_thermal
from mmhen.io.video.writer import VideoWriter
from mmhen.simulate.cages import Cage
from mmhen.structures import Size, ThermalFrame

FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif-Bold")
PALETTES = ("inferno", "turbo", "gray", "plasma", "hot")
STYLES = ("outlined", "plate", "inverting")
"""The last turns each character black or white against what lies behind it, as surveillance cameras do."""
VIDEOS = (("inferno", "outlined", 10), ("turbo", "inverting", 10), ("gray", "plate", 0.04))


@dataclass(frozen=True)
class Camera:
    palette: str
    style: str
    font: str
    text_height: int
    unit: str

    def picture(self, celsius: np.ndarray, low: float, high: float) -> np.ndarray:
        """The labels lie over the scene, birds and all."""
        colours = matplotlib.colormaps[self.palette]
        height, width = celsius.shape
        shares = (celsius - low) / (high - low)
        left = width - 22
        top = height // 6
        bottom = height * 3 // 4
        shares[top:bottom, left : width - 8] = np.linspace(1, 0, bottom - top)[:, None]
        image = Image.fromarray(colours(shares.clip(0, 1), bytes=True)[..., :3].copy())
        draw = ImageDraw.Draw(image, "RGBA")
        draw.rectangle((left - 1, top - 1, width - 8, bottom), outline=(110, 110, 110))
        font = ImageFont.truetype(
            Path(matplotlib.get_data_path(), f"fonts/ttf/{self.font}.ttf"), self.text_height
        )
        for value, y in ((high, top), (low, bottom - self.text_height)):
            words = f"{value:.1f}{self.unit}"
            x = left - 5 - font.getlength(words)
            if self.style == "plate":
                draw.rectangle((x - 4, y - 2, left - 3, y + self.text_height + 4), fill=(0, 0, 0, 110))
            for character in words:
                behind = image.crop((x, y, x + font.getlength(character), y + self.text_height)).convert("L")
                ink = "black" if self.style == "inverting" and np.mean(behind) > 128 else "white"
                draw.text(
                    (x, y),
                    character,
                    ink,
                    font,
                    stroke_width=int(self.style == "outlined"),
                    stroke_fill="black",
                )
                x += font.getlength(character)
        return np.array(image)


def verdict(frame: ThermalFrame, truth: tuple[float, float]) -> str:
    return "refused" if frame.range_c is None else "right" if np.allclose(frame.range_c, truth) else "wrong"


def stills(count: int, rng: np.random.Generator, folder: Path) -> None:
    outcomes = Counter[str]()
    errors = []
    for number in range(count):
        choices = (PALETTES, STYLES, FONTS, range(11, 19), ("", "°C"))
        camera = Camera(*(options[rng.integers(len(options))] for options in choices))
        celsius = Cage(Size(240, 320), int(rng.integers(10**6))).frame(0).celsius
        truth = round(rng.uniform(15, 22), 1), round(rng.uniform(36, 43), 1)
        (path := folder / str(number) / "frame.jpg").parent.mkdir()
        Image.fromarray(camera.picture(celsius, *truth)).save(path, quality=int(rng.integers(60, 96)))
        (frame,) = read_thermal(path)
        outcomes[verdict(frame, truth)] += 1
        if verdict(frame, truth) == "wrong":
            print(f"  misread {truth} as {frame.range_c}: {camera}")
        elif frame.celsius is not None:
            errors.append(np.nanmedian(np.abs(frame.celsius - celsius.clip(*truth))))
    print(f"Stills, a camera each: {dict(outcomes)}")
    print(f"  median error of a still: {np.median(errors):.2f} °C, and {max(errors):.2f} in the worst")


def video(count: int, camera: Camera, step_s: float, rng: np.random.Generator, path: Path) -> None:
    """The range moves once a second, or with each frame if they lie further apart."""
    cage = Cage(Size(360, 480), int(rng.integers(10**6)))
    ranges = (np.array([18.5, 40.5]) + rng.normal(0, 0.06, (count, 2)).cumsum(axis=0)).round(1)

    ranges = ranges[(np.arange(count) * min(step_s, 1)).astype(int)]
    truths = [cage.frame(step_s * number).celsius.astype(np.float16) for number in range(count)]
    with VideoWriter(path, cage.size) as writer:
        for number, celsius in enumerate(truths):
            writer.write(camera.picture(celsius.astype(np.float32), *ranges[number]), number / 25)
    outcomes = Counter[str]()
    errors = []
    heads = []
    start = time.process_time()
    for frame, celsius, truth in zip(read_thermal(path), truths, ranges, strict=True):
        outcomes[verdict(frame, truth)] += 1
        if frame.celsius is not None:
            errors.append(np.nanmedian(np.abs(frame.celsius - celsius)[::4, ::4]))
            hot = cv2.erode((celsius > 36).view(np.uint8), np.ones((3, 3))).view(bool)
            heads.append((frame.celsius - celsius)[hot])
    spent = time.process_time() - start
    head = np.concatenate(heads)
    print(f"H.264, {camera.palette}, {camera.style}, every {step_s} s: {dict(outcomes)}")
    print(f"  {1000 * spent / count:.0f} ms of CPU a frame, with the search for the bar")
    print(
        f"  median error {np.median(errors):.2f} °C; on heads: bias {np.nanmean(head):+.2f} °C, "
        f"{np.isnan(head).mean():.0%} unknown"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stills", type=int, default=100)
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.stills:
            stills(arguments.stills, random, Path(scratch))
        for palette, style, step in VIDEOS if arguments.frames else ():
            video(
                arguments.frames,
                Camera(palette, style, FONTS[1], 15, "°C"),
                step,
                random,
                Path(scratch, f"{palette}.mp4"),
            )
