"""Leaves out the few images that cannot be read."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mmhen.errors import InputError
from mmhen.io.labels.embedded import load_pixels
from mmhen.progress import notice, with_progress
from mmhen.structures import LabelledImage, LabelSet

Result = TypeVar("Result")


def drop_unreadable(labels: LabelSet, errors: Mapping[str, InputError]) -> LabelSet:
    """Leave out the images that `errors` names. Raises InputError if that would be most of the images."""
    problems = [problem for error in errors.values() for problem in error.problems]
    images = tuple(image for image in labels.images if image.name not in errors)
    if errors and len(labels.unreadable) + len(errors) > len(images):
        raise InputError(*problems)
    for problem in problems:
        notice(problem)
    return replace(labels, images=images, unreadable=(*labels.unreadable, *problems))


def map_images(
    images: Sequence[LabelledImage], work: Callable[[np.ndarray, LabelledImage], Result]
) -> tuple[list[Result], dict[str, InputError]]:
    """Apply `work` to each readable image. Returns the results, and the other images' errors by name."""
    outcomes = list(iterate_images(images, work))
    errors = {image.name: o for image, o in zip(images, outcomes, strict=True) if isinstance(o, InputError)}
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)], errors


def iterate_images(
    images: Sequence[LabelledImage], work: Callable[[np.ndarray, LabelledImage], Result]
) -> Iterator[Result | InputError]:
    """For each image in order, what `work` makes of it or why it cannot be read."""

    def attempt(image: LabelledImage) -> Result | InputError:
        try:
            pixels = load_pixels(image)
        except InputError as error:
            return InputError(*error.problems)  # without the traceback, which holds the pixels
        if pixels.shape[:2] != image.instances.size:
            return InputError(
                "does not have the size that its labels state. Put the original image back.",
                code="mismatch",
                path=image.path,
            )
        return work(pixels, image)

    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    try:
        yield from with_progress(pool.map(attempt, images), "Reading images", len(images))
    finally:
        pool.shutdown(cancel_futures=True)
