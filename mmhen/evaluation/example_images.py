"""The choice of the images on which a comparison shows its models side by side."""

from collections.abc import Sequence
from pathlib import Path

from mmhen.errors import InputError, Problem
from mmhen.structures import LabelledImage, LabelSet

MAX_EXAMPLES = 12


def choose_examples(names: Sequence[Path], truth: LabelSet, split: str) -> list[LabelledImage]:
    """The images with these names in the data set, or with these paths. Without names, three typical ones."""
    if not names:
        return _typical_images(truth)
    by_path = {image.path.resolve(): image for image in truth.images if image.path}
    by_name = {image.name: image for image in truth.images}
    chosen = {
        name: by_name.get(str(name).replace("\\", "/")) or by_path.get(name.resolve()) for name in names
    }
    if unknown := [name for name, image in chosen.items() if image is None]:
        cause = f"is not a {split} image. Give one such as {truth.images[0].name}."
        raise InputError(
            *(Problem(cause, code="unknown_name", option="images", value=name) for name in unknown)
        )
    if len(chosen) > MAX_EXAMPLES:
        cause = f"{len(chosen)} images do not fit in one figure. Give at most {MAX_EXAMPLES}."
        raise InputError(cause, code="too_large", option="images")
    return [image for image in chosen.values() if image]


def _typical_images(truth: LabelSet) -> list[LabelledImage]:
    """A sparse, an average and a crowded image. The choice does not depend on any model."""
    usable = [image for image in truth.images if len(image.instances) and image.path and image.path.is_file()]
    usable.sort(key=lambda image: (len(image.instances), image.name))
    return [usable[index] for index in sorted({len(usable) * sixth // 6 for sixth in (1, 3, 5)}) if usable]
