"""Results as Ultralytics' text files: one row for each detection, with its confidence last."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from mmhen.errors import BadValueError, option_name
from mmhen.io.checking import ProblemCollector
from mmhen.io.labels import shapes, yolo
from mmhen.io.results.joining import Detection, ResultJoiner
from mmhen.progress import notice, with_progress
from mmhen.structures import Mask, Size

MAX_OUTLINE_PERIMETERS = 50


def read_yolo_results(
    context: ProblemCollector,
    joiner: ResultJoiner,
    path: Path,
    files: Sequence[Path],
    names: Mapping[int, str] | None,
) -> None:
    """An image with no file has no detections."""
    lists = [file for file in files if file.name in yolo.NAME_LISTS]
    names = joiner.numbered(names or (yolo.class_names(lists[0]) if lists else None))
    joiner.has_class_numbers = True
    root = path if path.is_dir() else path.parent
    texts = {
        file.relative_to(root).with_suffix("").as_posix().removeprefix("labels/"): file
        for file in files
        if file.suffix.lower() == ".txt" and file not in lists
    }
    images = joiner.images(
        name for name, file in texts.items() if joiner.index.find(name) or yolo.has_rows(file)
    )
    lengths: set[int] = set()
    for name in images:
        with context.checking(texts[name]):
            lengths |= {len(fields) - 1 for _, fields in yolo.rows_of(texts[name])}
    scored = any(length % 2 for length in lengths)
    outlined = any(length > 5 for length in lengths)
    if lengths and not scored:
        notice(
            f"{path}: has no confidences, so it is scored as labels. If it comes from a model, export it "
            "with save_conf=True."
        )
    for name, image in with_progress(images.items(), "Reading results"):
        with context.checking(texts[name]):
            for place, fields in yolo.rows_of(texts[name]):
                earlier = len(context.problems)
                with context.checking(*place):
                    number, values = yolo.parse_row(fields)
                    if number not in names:
                        raise BadValueError(
                            f"has class {number}, but the classes are {min(names)} to {max(names)}. "
                            f"Pass {option_name('names')} with the data.yaml that the model was trained on.",
                            "mismatch",
                        )
                    if found := _detection(values, joiner.sizes[image], scored, outlined):
                        joiner.add(image, found._replace(label=joiner.label(names[number])))
                # A program wrote the file, so only its first problem is reported.
                if len(context.problems) > earlier:
                    break


def _detection(values: np.ndarray, size: Size, scored: bool, outlined: bool) -> Detection | None:
    if len(values) % 2 != scored:
        raise BadValueError("has no confidence, but other rows have one. Export again into an empty folder.")
    score = float(values[-1]) if scored else 1.0
    values = values[:-1] if scored else values
    if scored and outlined and len(values) < 6:
        # Older releases write a row even for a mask that is empty or a mere line.
        return None
    if len(values) < 4:
        raise BadValueError("has too few numbers for a box. Correct the row.")
    if len(values) == 4:
        return Detection(0, score, yolo.to_box(values, size), None)
    outline = yolo.to_pixels(values, size)
    mask = _fill_contour(outline, size) if scored else shapes.fill([outline], size)
    return Detection(0, score, mask.box, mask)


def _fill_contour(outline: np.ndarray, size: Size) -> Mask:
    """Ultralytics traces the mask's border pixels. Filled as a COCO polygon, it would lose half of them."""
    # OpenCV's time to fill an outline grows with the square of its crossings of a row.
    if np.abs(np.diff(outline, axis=0)).sum() > MAX_OUTLINE_PERIMETERS * 2 * sum(size):
        cause = (
            f"has an outline that is more than {MAX_OUTLINE_PERIMETERS} times as long as the image's "
            "border. Export it again."
        )
        raise BadValueError(cause, "too_large")
    corners = outline.round().clip(0, np.subtract(size[::-1], 1)).astype(np.int32)
    left, top = corners.min(axis=0).tolist()
    right, bottom = corners.max(axis=0).tolist()
    pixels = np.zeros((bottom - top + 1, right - left + 1), dtype=np.uint8)
    return Mask.from_pixels(cv2.fillPoly(pixels, [corners], (1,), offset=(-left, -top)), left, top)
