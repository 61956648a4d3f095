"""One frame of MOT text that mmhen wrote, without reading the rest. A day's tracks take hundreds of MB."""

from bisect import bisect_left
from itertools import takewhile
from pathlib import Path

import numpy as np

from mmhen.errors import InputError


def read_birds(path: Path, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame's ids, boxes as left, top, right, bottom, and class numbers. The rows must be in order."""
    try:
        with path.open("rb") as file:

            def seek_line(offset: int) -> None:
                """To the first line that starts at `offset` or later."""
                file.seek(max(offset - 1, 0))
                if offset:
                    file.readline()

            def frame_from(offset: int) -> int:
                seek_line(offset)
                return int(file.readline().partition(b",")[0] or number + 1)

            seek_line(bisect_left(range(path.stat().st_size), number, key=frame_from))
            lines = takewhile(lambda line: line.startswith(b"%d," % number), file)
            rows = np.array([line.split(b",")[1:8] for line in lines], float).reshape(-1, 7)
    except (OSError, ValueError) as error:
        cause = (
            f"was changed or damaged after mmhen analyze wrote it ({error!s:.160}). Run the analysis again."
        )
        raise InputError(cause, code="damaged", path=path) from error
    boxes = np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]])
    return rows[:, 0].astype(int), boxes, rows[:, 6].astype(int)
