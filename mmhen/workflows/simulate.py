"""Simulated footage and labels, written as a user's own would be."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mmhen.io.files import write_text
from mmhen.io.image import write_image
from mmhen.io.labels.dataset import write_annotations
from mmhen.io.labels.via_writer import write_via
from mmhen.io.simulated import MARKER
from mmhen.io.video.writer import VideoWriter
from mmhen.jobs.manifest import FolderKind, released_folder
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.output_folder import OutputFolder
from mmhen.progress import with_progress
from mmhen.simulate import cages, pens
from mmhen.simulate.cage_flock import SETTLED_S, SPELL_S
from mmhen.structures import SPLITS, LabelledImage, LabelSet, Size

_ORIGIN = "Simulated by mmhen. No real bird is shown, and the labels are the simulator's exact truth."
_FRAMES_PER_CAGE = 4
_PEN_FRAME_GAP_S = 60
_RELEASED_FILES = ("annotations/*.json", "images/cage*/[0-9]*.png", "day*/[0-9]*.png", "day*/via.json")
_SIMULATED = FolderKind(
    "simulate", MARKER, released_folder(MARKER, *_RELEASED_FILES), holds_images_to_label=True
)


def simulate_cages(
    folder: Path | str,
    frames: tuple[int, int, int] = (48, 12, 16),
    size: tuple[int, int] = Size(240, 320),
    seed: int = 0,
    *,
    overwrite: bool = False,
) -> Path:
    """Write a prepared data set of thermal cages, with the given numbers of training, validation and test
    frames.

    `size` is the height and the width. Each cage is a group, and lies in one split.
    """
    images = []
    number = 0
    with _simulated_folder(folder, overwrite) as out:
        for part, (split, count) in enumerate(zip(SPLITS, frames, strict=True)):
            for index in with_progress(range(count), f"Simulating {split} frames"):
                cage_index, spell = divmod(index, _FRAMES_PER_CAGE)
                if spell == 0:
                    cage = cages.Cage(Size(*size), _scene_seed(seed, part, cage_index))
                    number = number + 1
                frame = cage.frame(spell * SPELL_S + SETTLED_S / 2)
                group = f"cage{number:02}"
                name = f"{group}/{spell:04}.png"
                write_image(out / "images" / name, frame.pixels)
                images.append(LabelledImage(name, frame.instances, split=split, group=group))
        info = {"description": _ORIGIN, "simulated": True, "seed": seed}
        write_annotations(LabelSet(cages.CLASSES, tuple(images), info=info), out)
    return Path(folder)


def simulate_cage_video(
    path: Path | str,
    seconds: float = 12,
    size: tuple[int, int] = Size(240, 320),
    seed: int = 0,
    *,
    fps: float = 10,
    overwrite: bool = False,
) -> Path:
    """Write a colourised H.264 video of a cage that no data set of `simulate_cages` shows."""
    cage = cages.Cage(Size(*size), _scene_seed(seed, len(SPLITS), 0))
    # Half of a short clip shows the hens settled, and the rest their first walk.
    start_s = max(0, SETTLED_S - seconds / 2)
    with OutputFile(Path(path), overwrite).writing() as file, VideoWriter(file, size) as video:
        for index in with_progress(range(math.ceil(seconds * fps)), "Simulating video"):
            video.write(cage.frame(start_s + index / fps).pixels, index / fps)
    return Path(path)


def simulate_preening(
    folder: Path | str,
    frames: tuple[int, ...] = (28, 8, 4),
    size: tuple[int, int] = Size(360, 640),
    seed: int = 0,
    *,
    birds: int = 30,
    overwrite: bool = False,
) -> Path:
    """Write a folder for each day, with one frame per minute and VIA 2 outlines of only the preening hens.

    `frames` has the number of frames for each day. `mmhen prepare` makes a data set of the result.
    """
    with _simulated_folder(folder, overwrite) as out:
        for day, count in enumerate(frames, 1):
            pen = pens.Pen(Size(*size), _scene_seed(seed, day), count * _PEN_FRAME_GAP_S, birds)
            images = []
            here = out / f"day{day}"
            for index in with_progress(range(count), f"Simulating day {day}"):
                frame = pen.frame(index * _PEN_FRAME_GAP_S)
                path = here / f"{index:04}.png"
                write_image(path, frame.pixels)
                images.append(LabelledImage(path.name, frame.instances, path))
            write_via(LabelSet(pens.CLASSES, tuple(images)), here / "via.json", here, ".", {}, project=False)
    return Path(folder)


@contextmanager
def _simulated_folder(folder: Path | str, overwrite: bool) -> Iterator[Path]:
    with OutputFolder(folder, _SIMULATED, overwrite=overwrite) as output:
        yield output.stage.path
        write_text(output.stage.path / MARKER, _ORIGIN + "\n")
        output.publish()


def _scene_seed(*keys: int) -> int:
    """Neighbouring seeds share no scene, and a larger training split leaves the test split as it is."""
    return int(np.random.SeedSequence(keys).generate_state(1)[0])
