"""Reading the text in a picture, with RapidOCR."""

import importlib.util
import threading
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmhen.imaging.zones import Zone

_SEARCH_SIDE = 960
_IN_USE = threading.Lock()


class Text(NamedTuple):
    words: str
    score: float
    zone: Zone


def has_ocr() -> bool:
    return all(importlib.util.find_spec(name) for name in ("rapidocr", "onnxruntime"))


@cache
def _engine() -> Any:
    import rapidocr

    # With the paths of the models in its wheel, it never tries to download any.
    models = Path(rapidocr.__file__).parent / "models"
    return rapidocr.RapidOCR(
        params={
            "Det.model_path": str(max(models.glob("*_det_*.onnx"))),
            "Rec.model_path": str(max(models.glob("*_rec_*.onnx"))),
            "Det.limit_side_len": 480,
            # Narrower than its own, which pads a label to thrice its length.
            "Rec.rec_img_shape": [3, 48, 96],
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )


def find_texts(pixels: np.ndarray) -> list[Text]:
    """Every line of text in a frame. This takes thirty times as long as reading one known line."""
    shrink = max(max(pixels.shape[:2]) / _SEARCH_SIDE, 1)
    small = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    found = _run(small, search=True)
    if not getattr(found, "txts", None):
        return []
    return [
        Text(words, float(score), Zone(*cv2.boundingRect((corners * shrink).astype(np.float32))))
        for words, score, corners in zip(found.txts, found.scores, found.boxes, strict=True)
    ]


def read_line(pixels: np.ndarray) -> tuple[str, float]:
    """The words in an RGB crop of one line, and the confidence in the least sure of its digits."""
    found = _run(pixels, search=False)
    if not found.txts or not found.txts[0]:
        return "", 0.0
    scores = zip(found.txts[0], found.word_results[0].confs, strict=False)
    return found.txts[0], min(
        (score for character, score in scores if character in "-0123456789"), default=0.0
    )


def _run(pixels: np.ndarray, search: bool) -> Any:
    # The engine keeps these switches between calls, so threads take turns.
    with _IN_USE:
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        return _engine()(bgr, use_det=search, use_cls=False, use_rec=True, return_word_box=not search)
