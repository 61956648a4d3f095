"""Writing a data set's pictures: the images, their tiles and augmented copies, mask images and previews."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from mmhen.imaging.augment import AUGMENTATIONS, augment
from mmhen.imaging.crop import crop_instances
from mmhen.imaging.draw import COLOURS, IGNORED_COLOUR, draw_instances
from mmhen.imaging.tiling import tile_grid
from mmhen.io.atomic import atomic_file
from mmhen.io.image import is_image, write_image
from mmhen.io.labels.embedded import copy_image, is_turned, load_pixels
from mmhen.io.names import distinct_stems, fold_case, safe_name, without_suffix
from mmhen.prepare.audit.duplicates import find_leaks
from mmhen.prepare.audit.fingerprint import fingerprint_all
from mmhen.prepare.saved_work import SavedSteps, is_written
from mmhen.progress import with_progress
from mmhen.structures import Instances, LabelledImage, LabelSet, Remark

NO_CLASS = 255
"""In a mask image: an ignored bird, or the box of one that has no outline."""
RandomStates = dict[str, str]
"""For each augmentation that moves an image's labels, the state of the generator before it, as JSON."""


class ImageStore:
    """A data set's `images/`. Each public method returns the labels of what the folder then holds.

    An image that an interrupted run has written is not written again.
    """

    def __init__(self, folder: Path, labels: LabelSet, steps: SavedSteps) -> None:
        self._folder = folder
        self._steps = steps
        self._taken = {fold_case(image.name) for image in labels.images}

    def copy(self, labels: LabelSet, tile: int | None = None, overlap: int = 0) -> LabelSet:
        """The images as they are, or in tiles where they are larger than `tile`."""
        stored = []
        for image in with_progress(labels.images, "Writing images"):
            if tile and max(image.instances.size) > tile:
                stored += self._write_tiles(image, tile, overlap)
            else:
                stored.append(self._write_whole(image))
        labels = replace(labels, images=tuple(stored))
        return _without_leaking_tiles(labels, self._steps) if tile else labels

    def augment(self, labels: LabelSet, seed: int) -> LabelSet:
        """Add one copy of each training image for each kind of augmentation."""
        images = labels.of_split("train").images
        paths = [[self._derived_path(image, kind) for kind in AUGMENTATIONS] for image in images]
        new_labels: dict[int, list[Instances]] = {}

        def write_rest(saved: Sequence[RandomStates]) -> Iterator[RandomStates]:
            for number in with_progress(range(len(saved), len(images)), "Augmenting"):
                new_labels[number], states = _write_augmented(images[number], paths[number], seed)
                yield states

        copies = []
        for number, states in enumerate(self._steps.run(len(images), RandomStates, write_rest)):
            image = images[number]
            augmented = new_labels.get(number) or _augment_labels(image.instances, states)
            for birds, path in zip(augmented, paths[number], strict=True):
                copies.append(self._derived(image, birds, path))
        return replace(labels, images=(*labels.images, *copies), augmented=True)

    def _write_whole(self, image: LabelledImage) -> LabelledImage:
        name = image.name
        path = self._folder / safe_name(name) if is_image(Path(name)) else self._free_path(name, ".png")
        if not is_written(path):
            # Tools disagree on whether to follow an EXIF rotation, so such an image is stored upright.
            if is_turned(image):
                write_image(path, load_pixels(image))
            else:
                copy_image(image, path)
        return self._stored_at(image, path)

    def _write_tiles(self, image: LabelledImage, side: int, overlap: int) -> list[LabelledImage]:
        read_pixels = cache(lambda: load_pixels(image))
        frame = replace(image, group=image.group or image.name)
        tiles = []
        for tile in tile_grid(image.instances.size, side, overlap):
            path = self._derived_path(image, f"r{tile.row}c{tile.column}")
            if not is_written(path):
                write_image(path, read_pixels()[tile.window])
            birds = crop_instances(image.instances, tile.left, tile.top, tile.size)
            tiles.append(self._derived(frame, birds, path))
        return tiles

    def _derived(self, image: LabelledImage, birds: Instances, path: Path) -> LabelledImage:
        return self._stored_at(replace(image, instances=birds, original=image.name), path)

    def _derived_path(self, image: LabelledImage, tag: str) -> Path:
        lossy = PurePosixPath(image.name).suffix.lower() in (".jpg", ".jpeg")
        return self._free_path(f"{without_suffix(image.name)}_{tag}", ".jpg" if lossy else ".png")

    def _free_path(self, stem: str, suffix: str) -> Path:
        while fold_case(stem + suffix) in self._taken:
            stem += "_"
        self._taken.add(fold_case(stem + suffix))
        return self._folder / safe_name(stem + suffix)

    def _stored_at(self, image: LabelledImage, path: Path) -> LabelledImage:
        return replace(image, name=path.relative_to(self._folder).as_posix(), path=path, embedded_in=None)


def _write_augmented(
    image: LabelledImage, paths: Sequence[Path], seed: int
) -> tuple[list[Instances], RandomStates]:
    pixels = load_pixels(image)
    rng = np.random.default_rng([seed, zlib.crc32(image.name.encode())])
    labels = []
    states = {}
    for kind, path in zip(AUGMENTATIONS, paths, strict=True):
        state = json.dumps(rng.bit_generator.state)
        augmented, birds = augment(pixels, image.instances, kind, rng)
        write_image(path, augmented)
        labels.append(birds)
        if birds is not image.instances:
            states[kind] = state
    return labels, states


def _augment_labels(birds: Instances, states: RandomStates) -> list[Instances]:
    """The labels that `_write_augmented` returned, made again without the image."""
    blank = np.zeros(birds.size, np.uint8)
    rng = np.random.default_rng()
    labels = dict.fromkeys(AUGMENTATIONS, birds)
    for kind, state in states.items():
        rng.bit_generator.state = json.loads(state)
        _, labels[kind] = augment(blank, birds, kind, rng)
    return list(labels.values())


def _without_leaking_tiles(labels: LabelSet, steps: SavedSteps) -> LabelSet:
    """Frames that differ can share a tile, in which a bird sleeps. The later split keeps it."""
    labels, fingerprints = fingerprint_all(labels, steps)
    images = list(labels.images)
    remarks = list(labels.remarks)
    while leaking := {leak.first for leak in find_leaks(images, fingerprints, steps)}:
        for number in sorted(leaking, reverse=True):
            image = images.pop(number)
            del fingerprints[number]
            remarks.append(Remark("tiles with a near-duplicate in another split: left out", image.name))
            if image.path:
                image.path.unlink()
    return replace(labels, images=tuple(images), remarks=tuple(remarks))


def write_mask_images(labels: LabelSet, folder: Path) -> None:
    """Palette PNGs whose values are 0 for background, the class's number from 1, or `NO_CLASS`."""
    palette = [(0, 0, 0), *(COLOURS[label % len(COLOURS)] for label in range(NO_CLASS - 1)), IGNORED_COLOUR]
    names = distinct_stems(image.name for image in labels.images)
    for image in with_progress(labels.images, "Writing mask images"):
        path = folder / f"{without_suffix(names[image.name])}.png"
        if is_written(path):
            continue
        birds = image.instances
        values = np.zeros(birds.size, np.uint8)
        counted = birds.has_mask & ~birds.ignored
        for row in np.argsort(counted, kind="stable"):
            if (mask := birds.masks[row]) is None:
                left, top, right, bottom = birds.boxes[row].round().astype(int)
                values[top:bottom, left:right] = NO_CLASS
            else:
                values[mask.window][mask.crop()] = birds.labels[row] + 1 if counted[row] else NO_CLASS
        picture = Image.fromarray(values)
        picture.putpalette(np.array(palette, np.uint8).tobytes())
        with atomic_file(path) as temporary:
            picture.save(temporary)


def write_previews(labels: LabelSet, folder: Path) -> None:
    names = distinct_stems(image.name for image in labels.images)
    for image in with_progress(labels.images, "Writing previews"):
        path = folder / f"{without_suffix(names[image.name])}.jpg"
        if not is_written(path):
            write_image(path, draw_instances(load_pixels(image), image.instances, labels.classes))
