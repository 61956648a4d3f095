"""Writing a data set's pictures: the images, their tiles and augmented copies, mask images and previews."""

import zlib
from dataclasses import replace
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
from mmhen.progress import with_progress
from mmhen.structures import Instances, LabelledImage, LabelSet, Remark

NO_CLASS = 255
"""In a mask image: an ignored bird, or the box of one that has no outline."""


class ImageStore:
    """A data set's `images/`. Each method returns the labels of what the folder then holds."""

    def __init__(self, folder: Path, labels: LabelSet) -> None:
        self._folder = folder
        self._taken = {fold_case(image.name) for image in labels.images}

    def copy(self, labels: LabelSet, tile: int | None = None, overlap: int = 0) -> LabelSet:
        """The images as they are, or in tiles where they are larger than `tile`."""
        stored = []
        for image in with_progress(labels.images, "Writing images"):
            if tile and max(image.instances.size) > tile:
                stored += self._tiles(image, tile, overlap)
            else:
                stored.append(self._whole(image))
        labels = replace(labels, images=tuple(stored))
        return _without_leaking_tiles(labels) if tile else labels

    def augment(self, labels: LabelSet, seed: int) -> LabelSet:
        """Add one copy of each training image for each kind of augmentation."""
        copies = []
        for image in with_progress(labels.of_split("train").images, "Augmenting"):
            pixels, rng = load_pixels(image), np.random.default_rng([seed, zlib.crc32(image.name.encode())])
            for kind in AUGMENTATIONS:
                copies.append(self._derived(image, kind, *augment(pixels, image.instances, kind, rng)))
        return replace(labels, images=(*labels.images, *copies), augmented=True)

    def _whole(self, image: LabelledImage) -> LabelledImage:
        name = image.name
        path = self._folder / safe_name(name) if is_image(Path(name)) else self._free_path(name, ".png")
        # Tools disagree on whether to follow an EXIF rotation, so such an image is stored upright.
        if is_turned(image):
            write_image(path, load_pixels(image))
        else:
            copy_image(image, path)
        return self._at(image, path)

    def _tiles(self, image: LabelledImage, side: int, overlap: int) -> list[LabelledImage]:
        pixels, frame = load_pixels(image), replace(image, group=image.group or image.name)
        return [
            self._derived(
                frame,
                f"r{tile.row}c{tile.column}",
                pixels[tile.window],
                crop_instances(image.instances, tile.left, tile.top, tile.size),
            )
            for tile in tile_grid(image.instances.size, side, overlap)
        ]

    def _derived(self, image: LabelledImage, tag: str, pixels: np.ndarray, birds: Instances) -> LabelledImage:
        lossy = PurePosixPath(image.name).suffix.lower() in (".jpg", ".jpeg")
        path = self._free_path(f"{without_suffix(image.name)}_{tag}", ".jpg" if lossy else ".png")
        write_image(path, pixels)
        return self._at(replace(image, instances=birds, original=image.name), path)

    def _free_path(self, stem: str, suffix: str) -> Path:
        while fold_case(stem + suffix) in self._taken:
            stem += "_"
        self._taken.add(fold_case(stem + suffix))
        return self._folder / safe_name(stem + suffix)

    def _at(self, image: LabelledImage, path: Path) -> LabelledImage:
        return replace(image, name=path.relative_to(self._folder).as_posix(), path=path, embedded_in=None)


def _without_leaking_tiles(labels: LabelSet) -> LabelSet:
    """Frames that differ can share a tile, in which a bird sleeps. The later split keeps it."""
    labels, prints = fingerprint_all(labels)
    images, remarks = list(labels.images), list(labels.remarks)
    while leaking := {leak.first for leak in find_leaks(images, prints)}:
        for place in sorted(leaking, reverse=True):
            image, _ = images.pop(place), prints.pop(place)
            remarks.append(Remark("tiles with a near-duplicate in another split: left out", image.name))
            if image.path:
                image.path.unlink()
    return replace(labels, images=tuple(images), remarks=tuple(remarks))


def write_mask_images(labels: LabelSet, folder: Path) -> None:
    """Palette PNGs whose values are 0 for background, the class's number from 1, or `NO_CLASS`."""
    palette = [(0, 0, 0), *(COLOURS[label % len(COLOURS)] for label in range(NO_CLASS - 1)), IGNORED_COLOUR]
    names = distinct_stems(image.name for image in labels.images)
    for image in with_progress(labels.images, "Writing mask images"):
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
        with atomic_file(folder / f"{without_suffix(names[image.name])}.png") as temporary:
            picture.save(temporary)


def write_previews(labels: LabelSet, folder: Path) -> None:
    names = distinct_stems(image.name for image in labels.images)
    for image in with_progress(labels.images, "Writing previews"):
        drawn = draw_instances(load_pixels(image), image.instances, labels.classes)
        write_image(folder / f"{without_suffix(names[image.name])}.jpg", drawn)
