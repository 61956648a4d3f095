"""Results as a JSON list: ours, COCO's, and Ultralytics' predictions.json."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, cast

from mmhen.errors import BadValueError, option_name
from mmhen.io.checking import ProblemCollector
from mmhen.io.labels import shapes
from mmhen.io.labels.assemble import COCO_IDS
from mmhen.io.labels.coco import read_segmentation
from mmhen.io.results.joining import Detection, ResultJoiner, format_names
from mmhen.io.text import clean_text
from mmhen.progress import with_progress

Entry = dict[str, Any]


def read_coco_results(
    context: ProblemCollector,
    joiner: ResultJoiner,
    path: Path,
    entries: list[Entry],
    names: Mapping[int, str] | None,
) -> None:
    if not all(isinstance(entry, dict) for entry in entries):
        raise BadValueError(
            "is a list, but not of detections. Give COCO results or a predictions.json.", "unsupported"
        )
    ids = cast(dict[str, dict[str, str]], joiner.truth.info.get(COCO_IDS, {"images": {}, "categories": {}}))
    by_id = {image_id: name for name, image_id in ids["images"].items() if name in joiner.sizes}
    named = all(entry.get("file_name") for entry in entries)
    stated = [clean_text(entry["file_name" if named else "image_id"]) for entry in entries]
    if named:
        images = joiner.images(stated)
        ultralytics = all(map(_has_stem_as_id, entries))
        coco = not ultralytics and all(
            by_id.get(clean_text(entry.get("image_id", ""))) == images.get(name)
            for entry, name in zip(entries, stated, strict=True)
        )
        first_numbers = (1,) if ultralytics else () if coco else (0, 1)
    else:
        images, coco, stems = _images_by_id(joiner, set(stated), by_id)
        first_numbers = (0, 1) if stems else ()
    numbers = {clean_text(entry["category_id"]) for entry in entries if "category" not in entry}
    joiner.has_class_numbers = bool(numbers)
    classes = _classes(
        numbers, joiner.numbered(names), first_numbers, ids["categories"] if coco and not names else {}
    )
    failed = set()
    for number, (entry, name) in enumerate(
        with_progress(list(zip(entries, stated, strict=True)), "Reading results"), 1
    ):
        if name in images and name not in failed:
            failed.add(name)
            with context.checking(path, f"entry {number}"):
                category = (
                    clean_text(entry["category"])
                    if "category" in entry
                    else classes[clean_text(entry["category_id"])]
                )
                joiner.add(images[name], _detection(entry, joiner.label(category), joiner, images[name]))
                failed.remove(name)


def _has_stem_as_id(entry: Entry) -> bool:
    """Whether Ultralytics wrote it. Its releases that write file_name all number classes from 1."""
    stem = PurePosixPath(clean_text(entry["file_name"])).stem
    return entry.get("image_id") in (stem, int(stem) if stem.isdecimal() else stem)


def _images_by_id(
    joiner: ResultJoiner, stated: set[str], by_id: dict[str, str]
) -> tuple[dict[str, str], bool, bool]:
    """The images, and whether the ids are the data set's own, file stems, or both."""
    as_ids = {key: by_id[key] for key in stated if key in by_id}
    stems = {key: found for key in stated if (found := joiner.index.find(key))}
    if len(as_ids) < len(stems) or not as_ids:
        return joiner.images(stated), False, True
    if len(as_ids) == len(stems) and any(stems.get(key) != [name] for key, name in as_ids.items()):
        raise BadValueError(
            "its image ids could be the data set's COCO ids or the files' numbers, and the two do not "
            "agree. Add file_name to each entry, as current Ultralytics does, or score its text files "
            "(save_conf).",
            "ambiguous",
        )
    joined = joiner.images(as_ids.get(key, f"image id {key}") for key in stated)
    return {key: name for key, name in as_ids.items() if name in joined}, True, len(as_ids) == len(stems)


def _classes(
    numbers: set[str], names: Mapping[int, str], first_numbers: tuple[int, ...], categories: Mapping[str, str]
) -> dict[str, str]:
    """Each category id's name, by the one numbering that fits: the likely ones first, then any."""

    def counted_from(first: int) -> dict[str, str]:
        return {str(number + first): name for number, name in names.items()}

    for numberings in ([categories, *map(counted_from, first_numbers)], [counted_from(0), counted_from(1)]):
        matching = [
            {n: numbering[n] for n in numbers} for numbering in numberings if numbers <= numbering.keys()
        ]
        if matching and all(other == matching[0] for other in matching):
            return matching[0]
        if matching:
            example = ", ".join(f"{number}: {name}" for number, name in sorted(matching[-1].items()))
            raise BadValueError(
                f"its class numbers ({format_names(numbers)}) could count from 0 or from 1. Pass "
                f"{option_name('names')} with a YAML file that lists just these numbers, such as: names: "
                f"{{{example}}}",
                "ambiguous",
            )
    raise BadValueError(
        f"its class numbers ({format_names(numbers)}) do not fit the {len(names)} classes "
        f"({format_names(names.values())}). "
        f"Pass {option_name('names')} with the data.yaml that the model was trained on.",
        "mismatch",
    )


def _detection(entry: Entry, label: int, joiner: ResultJoiner, image: str) -> Detection:
    mask = read_segmentation(entry.get("segmentation"), joiner.sizes[image])
    score = float(entry["score"])
    box = mask.box if mask is not None and not entry.get("bbox") else shapes.coco_box(entry["bbox"])
    return Detection(label, score, box, mask)
