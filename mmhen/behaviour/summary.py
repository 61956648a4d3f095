"""What analysis.json must hold for `agree` to read an analysis, and for `analyze` to redo it."""

import re
from collections.abc import Callable
from inspect import isfunction
from types import UnionType
from typing import Any, get_args, get_origin

from mmhen.io.mot.rows import FURTHEST_PX
from mmhen.structures.recording import LONGEST_S


def fits(value: Any, shape: Any) -> bool:
    """`shape` is a type, a test, a dict of the shapes under those keys, or a list with its items' shape."""
    origin, parts = get_origin(shape), get_args(shape)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(key in value and fits(value[key], shape[key]) for key in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and bool(value) and all(fits(item, shape[0]) for item in value)
    if origin is tuple and isinstance(value, list | tuple):
        parts = parts[:1] * len(value) if parts[-1] is ... else parts
        return len(parts) == len(value) and all(map(fits, value, parts))
    if isinstance(shape, UnionType):
        return any(fits(value, part) for part in parts)
    if isfunction(shape):
        return shape(value)
    if shape is str:
        return isinstance(value, str) and "\0" not in value
    return type(value) is shape or (shape is float and type(value) is int)


def _within(low: float, high: float, kind: type = float) -> Callable[[Any], bool]:
    return lambda value: fits(value, kind) and low <= value <= high


_CLIP = {
    "path": str,
    "video": str | None,
    "offset_s": _within(0, LONGEST_S),
    "length_s": _within(0, LONGEST_S),
    "fps": _within(1e-6, 1e6),
    "size": lambda size: (
        fits(size, tuple[int, int])
        and min(size) > 0
        and max(size) <= FURTHEST_PX
        and size[0] * size[1] <= 10**8
    ),
    # It names a folder.
    "digest": lambda digest: fits(digest, str) and bool(re.fullmatch("[0-9a-f]+", digest)),
}
SUMMARY_SHAPE = {
    "settings": {"max_gap_s": _within(0, 3600), "min_bout_s": _within(0, 3600)},
    "model": lambda model: model is None or fits(model, {"path": str | None, "digest": str}),
    "behaviours": [str],
    "inputs": {
        "files": lambda files: isinstance(files, dict) and fits([*files, *files.values()], [str]),
        "video": str | None,
    },
    "recordings": [{"name": str, "birds": _within(1, 10**7, int), "clips": [_CLIP]}],
}
