"""What is refused, or warned of, before the first step of a training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmhen.engine.config import inner_dataset
from mmhen.engine.cost import available_memory, estimate_cost
from mmhen.errors import InputError
from mmhen.imaging.fit import resized_size
from mmhen.io.image import read_image
from mmhen.io.partials import refuse_foreign_folder
from mmhen.jobs.run import RUN_FILE, Run, is_run
from mmhen.progress import format_duration, notice, with_progress
from mmhen.structures import LabelSet

LONG_S = 86_400
SMALLEST_BIRD_PX = 20


def refuse_earlier(run: Run, overwrite: bool, inputs: tuple[Path, ...]) -> None:
    if is_run(run.folder) and not overwrite:
        raise InputError(
            f"{run.folder}: already holds a run. Pass --resume to go on with it, --work-dir for another "
            "folder, or --overwrite to replace it."
        )
    refuse_foreign_folder(run.folder, overwrite, RUN_FILE, inputs)


def refuse_other_settings(run: Run, asked: Mapping[str, Any]) -> None:
    names = {
        "data_digest": "other labels",
        "images_digest": "other training images",
        "seed": "another --seed",
        "weights_asked": "other --weights",
        "processes": "another number of processes",
        "config_digest": "another config, --epochs, --amp or --cfg-options",
    }
    for key, name in names.items():
        if run.info.get(key) != asked[key]:
            raise InputError(
                f"{run.folder}: was begun with {name}. Resume with the first command, "
                "or use another --work-dir."
            )


def refuse_unfit(labels: LabelSet, folder: Path) -> None:
    for split, name in ("train", "training"), ("val", "validation"):
        birds = [image.instances[~image.instances.ignored] for image in labels.of_split(split).images]
        if not any(map(len, birds)):
            raise InputError(f"{folder}: has no bird in its {name} split. Label more, and run mmhen prepare.")
        if not any(found.has_mask.any() for found in birds):
            raise InputError(
                f"{folder}: has boxes but no outlines in its {name} split. Draw some, or make them with "
                "mmhen prepare --masks-from-boxes."
            )


def refuse_unreadable_images(labels: LabelSet) -> None:
    problems: list[str] = []
    for image in with_progress(
        [image for image in labels.images if image.split != "test"], "Checking images"
    ):
        try:
            if read_image(image.path or Path(image.name)).shape[:2] != image.instances.size:
                problems.append(f"{image.path}: is not of the size that its labels state. Prepare it again.")
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)


def check_cost(settings: Any, device: str | None, train_all: bool) -> None:
    cost = estimate_cost(settings, device, train_all)
    memory = available_memory(device)
    if cost.memory_bytes > 1.5 * memory:
        raise InputError(
            f"This config needs about {cost.memory_bytes / 2**30:.0f} GB of memory, and there are "
            f"{memory / 2**30:.0f}. Use a smaller one, or --cfg-options train_dataloader.batch_size=1."
        )
    if cost.seconds > LONG_S:
        notice(
            f"Warning: this config would take about {format_duration(cost.seconds)} on this machine. "
            "Use a GPU, fewer --epochs, or the default config."
        )
    size = resized_size(inner_dataset(settings.test_dataloader).pipeline, settings.image_size)
    if (side := settings.bird_sizes[0] * max(size) / max(settings.image_size)) < SMALLEST_BIRD_PX:
        notice(
            f"Warning: at this config's input size a typical bird is {side:.0f} px long, too small to "
            "outline well. Cut the frames up with mmhen prepare --tile."
        )
