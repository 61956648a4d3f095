"""Writing `results.json`, and reading it and other models' results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmhen.errors import BadValueError
from mmhen.io.atomic import atomic_file
from mmhen.io.checking import ProblemCollector
from mmhen.io.files import parse_json, visible_files
from mmhen.io.labels import read_labels
from mmhen.io.labels.coco import coco_bbox, write_list
from mmhen.io.labels.yolo import class_names
from mmhen.io.results.class_order import check_class_order
from mmhen.io.results.coco import read_coco_results
from mmhen.io.results.joining import ResultJoiner
from mmhen.io.results.yolo import read_yolo_results
from mmhen.io.text import read_text
from mmhen.structures import Instances, LabelSet

MAX_RESULTS_BYTES = 1_000_000_000
_RESULT_FILES = ("results.json", "predictions.json")


@dataclass(frozen=True)
class ResultEntry:
    file_name: str
    instances: Instances
    image_id: int | str | None = None
    """By default the entry's number, from 1."""
    frame: int | None = None
    time_s: float | None = None


def write_results(path: Path, entries: Iterable[ResultEntry], classes: Sequence[str]) -> None:
    """Write a COCO results list with RLE masks, as the entries come. `path` appears only when complete."""
    write_result_rows(path, result_rows(entries, classes))


def write_result_rows(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with atomic_file(path) as temporary, temporary.open("w", encoding="ascii", newline="\n") as file:
        write_list(file, rows)
        file.write("\n")


def result_rows(entries: Iterable[ResultEntry], classes: Sequence[str]) -> Iterator[dict[str, Any]]:
    for number, entry in enumerate(entries, 1):
        image: dict[str, Any] = {"image_id": number if entry.image_id is None else entry.image_id}
        image["file_name"] = entry.file_name
        image |= {key: value for key in ("frame", "time_s") if (value := getattr(entry, key)) is not None}
        found = entry.instances
        for label, box, score, mask in zip(found.labels, found.boxes, found.scores, found.masks, strict=True):
            row = {"category_id": int(label) + 1, "category": classes[label], "score": float(score)}
            row["bbox"] = coco_bbox(box)
            yield image | row | ({} if mask is None else {"segmentation": mask.to_rle(found.size)})


def read_results(path: Path, truth: LabelSet, names: Path | None = None) -> dict[str, Instances]:
    """Any model's results, or a second person's labels, for every image of `truth`, by its names and classes.

    `path` is our results.json, a COCO results list, Ultralytics' predictions.json, a folder that holds one of
    them, a folder of Ultralytics' text files, or labels in any format. `names` is the data.yaml (or list of
    names) that the model's class numbers refer to; without it they follow `truth.classes`.
    Raises InputError where an image or a class cannot be told for certain.
    """
    context = ProblemCollector()
    joiner = ResultJoiner(truth, path)
    numbered = None
    if names is not None:
        with context.checking(names):
            numbered = class_names(names)
        context.raise_problems()
    with context.checking(path):
        _read(context, joiner, path, numbered)
    context.raise_problems()
    found = joiner.instances()
    if names is None and joiner.has_class_numbers:
        check_class_order(truth, found, path)
    return found


def _read(context: ProblemCollector, joiner: ResultJoiner, path: Path, names: dict[int, str] | None) -> None:
    if not path.exists():
        hint = " Ultralytics writes this file only with save_json=True, and only if it finds something."
        raise BadValueError(
            "does not exist. Check the path." + hint * (path.name == "predictions.json"), "not_found"
        )
    if path.is_dir():
        path = next(filter(Path.is_file, map(path.joinpath, _RESULT_FILES)), path)
    if path.suffix.lower() == ".json" and path.is_file():
        with context.checking(path):
            if isinstance(content := parse_json(read_text(path, MAX_RESULTS_BYTES), path), list):
                read_coco_results(context, joiner, path, content, names)
                return
            del content
        context.raise_problems()
    elif _is_text_results(files := visible_files(path) if path.is_dir() else [path], path):
        read_yolo_results(context, joiner, path, files, names)
        return
    joiner.add_labels(read_labels(path, size_of=joiner.size_of))


def _is_text_results(files: list[Path], path: Path) -> bool:
    """An empty labels/ folder is what Ultralytics leaves when it finds nothing."""
    others = [file for file in files if file.suffix.lower() in (".json", ".csv", ".xml", ".yaml", ".yml")]
    if any(file.name not in ("args.yaml", "results.csv") for file in others):
        return False
    empty = (path if path.name == "labels" else path / "labels").is_dir() or (path.is_dir() and not files)
    return empty or any(file.suffix.lower() == ".txt" for file in files)
