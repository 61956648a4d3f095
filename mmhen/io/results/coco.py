"""Results as a JSON list: ours, COCO's, and Ultralytics' predictions.json."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, cast

from mmhen.errors import BadValueError
from mmhen.io.labels import shapes
from mmhen.io.labels.assemble import COCO_IDS
from mmhen.io.labels.coco import read_segmentation
from mmhen.io.labels.reading import ParseContext
from mmhen.io.results.joining import Detection, ResultJoiner, format_names
from mmhen.io.text import clean_text
from mmhen.progress import with_progress

Entry = dict[str, Any]


def read_coco_results(
    reading: ParseContext,
    join: ResultJoiner,
    path: Path,
    entries: list[Entry],
    names: Mapping[int, str] | None,
) -> None:
    if not all(isinstance(entry, dict) for entry in entries):
        raise BadValueError("is a list, but not of detections. Give COCO results or a predictions.json.")
    ids = cast(dict[str, dict[str, str]], join.truth.info.get(COCO_IDS, {"images": {}, "categories": {}}))
    by_id = {image_id: name for name, image_id in ids["images"].items() if name in join.sizes}
    named = all(entry.get("file_name") for entry in entries)
    stated = [clean_text(entry["file_name" if named else "image_id"]) for entry in entries]
    if named:
        images = join.images(stated)
        ultralytics = all(map(_has_stem_as_id, entries))
        coco = not ultralytics and all(
            by_id.get(clean_text(entry.get("image_id", ""))) == images.get(name)
            for entry, name in zip(entries, stated, strict=True)
        )
        firsts = (1,) if ultralytics else () if coco else (0, 1)
    else:
        images, coco, stems = _images_by_id(join, set(stated), by_id)
        firsts = (0, 1) if stems else ()
    numbers = {clean_text(entry["category_id"]) for entry in entries if "category" not in entry}
    classes = _classes(numbers, join.numbered(names), firsts, ids["categories"] if coco and not names else {})
    failed = set()
    for number, (entry, name) in enumerate(
        with_progress(list(zip(entries, stated, strict=True)), "Reading results"), 1
    ):
        if name in images and name not in failed:
            failed.add(name)
            with reading.checking(f"{path}, entry {number}"):
                category = (
                    clean_text(entry["category"])
                    if "category" in entry
                    else classes[clean_text(entry["category_id"])]
                )
                join.add(images[name], _detection(entry, join.label(category), join, images[name]))
                failed.remove(name)


def _has_stem_as_id(entry: Entry) -> bool:
    """Ultralytics' mark. Its releases that write file_name all number classes from 1."""
    stem = PurePosixPath(clean_text(entry["file_name"])).stem
    return entry.get("image_id") in (stem, int(stem) if stem.isdecimal() else stem)


def _images_by_id(
    join: ResultJoiner, stated: set[str], by_id: dict[str, str]
) -> tuple[dict[str, str], bool, bool]:
    """The images, and whether the ids are the data set's own, file stems, or both."""
    as_ids = {key: by_id[key] for key in stated if key in by_id}
    stems = {key: found for key in stated if (found := join.index.find(key))}
    if len(as_ids) < len(stems) or not as_ids:
        return join.images(stated), False, True
    if len(as_ids) == len(stems) and any(stems.get(key) != [name] for key, name in as_ids.items()):
        raise BadValueError(
            "its image ids could be the data set's COCO ids or the files' numbers, and these differ. Add "
            "file_name to each entry, as current Ultralytics does, or score its text files (save_conf)."
        )
    joined = join.images(as_ids.get(key, f"image id {key}") for key in stated)
    return {key: name for key, name in as_ids.items() if name in joined}, True, len(as_ids) == len(stems)


def _classes(
    numbers: set[str], names: Mapping[int, str], firsts: tuple[int, ...], categories: Mapping[str, str]
) -> dict[str, str]:
    """Each category id's name, by the one numbering that fits: the likely ones first, then any."""

    def counted_from(first: int) -> dict[str, str]:
        return {str(number + first): name for number, name in names.items()}

    for numberings in ([categories, *map(counted_from, firsts)], [counted_from(0), counted_from(1)]):
        fitting = [
            {n: numbering[n] for n in numbers} for numbering in numberings if numbers <= numbering.keys()
        ]
        if fitting and all(other == fitting[0] for other in fitting):
            return fitting[0]
        if fitting:
            example = ", ".join(f"{number}: {name}" for number, name in sorted(fitting[-1].items()))
            raise BadValueError(
                f"its class numbers ({format_names(numbers)}) could count from 0 or from 1. Pass --names a YAML file "
                f"that lists just these numbers, such as: names: {{{example}}}"
            )
    raise BadValueError(
        f"its class numbers ({format_names(numbers)}) do not fit the {len(names)} classes ({format_names(names.values())}). "
        "Pass --names with the data.yaml that the model was trained on."
    )


def _detection(entry: Entry, label: int, join: ResultJoiner, image: str) -> Detection:
    mask, score = read_segmentation(entry.get("segmentation"), join.sizes[image]), float(entry["score"])
    box = mask.box if mask is not None and not entry.get("bbox") else shapes.coco_box(entry["bbox"])
    return Detection(label, score, box, mask)
