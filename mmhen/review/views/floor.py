"""The tab on which the points of the floor are clicked."""

from pathlib import Path
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np
from msgspec import Meta
from scipy.spatial import ConvexHull

from mmhen.behaviour.folder import recording_file
from mmhen.errors import InputError
from mmhen.io.names import safe_name
from mmhen.recordings.floor.calibration import Floor, calibrate
from mmhen.recordings.floor.points import (
    FRAME_COLUMNS,
    MAX_POINTS,
    MIN_POINTS,
    POINT_COLUMNS,
    PointRows,
    floor_points_of,
    has_other_columns,
    read_point_rows,
    write_point_rows,
)
from mmhen.review.pictures import Picture, still
from mmhen.review.view import AnalysisView, get, post
from mmhen.structures import Size

FOLDER = "floor"
_GRID_STEPS_M = (0.1, 0.25, 0.5, 1, 2, 5, 10)
_MOST_SQUARES = 10
"""Along the longer side of the marked floor."""
_MOST_LINES = 60

_Number = Annotated[float, Meta(ge=-1e8, le=1e8)]


class Point(msgspec.Struct):
    x_px: _Number
    y_px: _Number
    x_m: _Number | None = None
    y_m: _Number | None = None


class Draft(msgspec.Struct):
    """It is saved as it stands, so that the file never holds an older floor than the page shows."""

    points: Annotated[list[Point], Meta(max_length=MAX_POINTS)]
    camera_height_m: _Number | None = None
    centre_height_m: _Number | None = None


class FloorView(AnalysisView):
    name = "floor"
    title = "Floor"

    @get("cameras")
    def cameras(self) -> list[dict[str, Any]]:
        return [{"name": name, "path": self._path(name)} for name in self.footage.recordings]

    @get("picture")
    def picture(self, camera: str) -> Picture:
        return still(self.footage.first_view(camera))

    @get("floor")
    def floor(self, camera: str) -> dict[str, Any]:
        """The floor that the analysis was made with is the start. Its file is never changed."""
        recording = self.footage.recording(camera)
        own = self._path(camera)
        path = next((one for one in (own, recording.floor) if one and one.is_file()), None)
        draft = _to_draft(read_point_rows(path) if path else {}, recording.size)
        answer = {"draft": draft, "size": recording.size._asdict(), "exists": path == own}
        return answer | {"check": _check(own, draft, recording.size)}

    @post("save")
    def save(self, camera: str, body: Draft) -> dict[str, Any]:
        size = self.footage.recording(camera).size
        path = self._path(camera)
        if path.exists() and read_point_rows(path) and has_other_columns(path):
            cause = (
                "has columns that you added, which would be lost if the page saved it. Rename the file, or "
                "edit it yourself."
            )
            raise InputError(cause, code="user_file", path=path)
        if body.points:
            write_point_rows(path, _to_rows(body, size))
        else:
            path.unlink(missing_ok=True)
        return _check(path, body, size)

    def written(self) -> list[Path]:
        return [self.folder / FOLDER]

    def _path(self, camera: str) -> Path:
        return self.folder / safe_name(recording_file(FOLDER, ".csv", camera))


def _to_rows(draft: Draft, size: Size) -> PointRows:
    shared = dict(zip(FRAME_COLUMNS, size[::-1], strict=True)) | msgspec.structs.asdict(draft)
    del shared["points"]
    rows = (msgspec.structs.asdict(point) | shared for point in draft.points)
    return {
        f"Point {number}": {name: value for name, value in row.items() if value is not None}
        for number, row in enumerate(rows, 1)
    }


def _to_draft(rows: PointRows, size: Size) -> Draft:
    stated = {name: value for row in rows.values() for name, value in row.items()}
    across, down = (
        side / (stated.get(name) or side) for name, side in zip(FRAME_COLUMNS, size[::-1], strict=True)
    )
    points = [
        Point(row["x_px"] * across, row["y_px"] * down, row.get("x_m"), row.get("y_m"))
        for row in rows.values()
        if row.keys() >= set(POINT_COLUMNS[:2])
    ]
    return Draft(points, stated.get("camera_height_m"), stated.get("centre_height_m"))


def _check(path: Path, draft: Draft, size: Size) -> dict[str, Any]:
    """What `analyze` would make of it. It is empty while the points are still being given."""
    if len(draft.points) < MIN_POINTS or any(None in (point.x_m, point.y_m) for point in draft.points):
        return {}
    try:
        floor = calibrate(floor_points_of(path, _to_rows(draft, size)), size)
    except InputError as error:
        problem = error.problems[0]
        subject = f"{problem.where}: " if problem.where else "This floor cannot be used: "
        return {"problem": subject + ("it " if problem.cause.startswith("has ") else "") + problem.cause}
    longest_m = np.ptp(floor.points.metres, axis=0).max()
    step_m = next((step for step in _GRID_STEPS_M if longest_m / step <= _MOST_SQUARES), _GRID_STEPS_M[-1])
    outlines = cv2.findContours(floor.trusted.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    cell_px = np.divide(size, np.subtract(floor.trusted.shape, 1))[::-1]
    return {
        "area_m2": ConvexHull(floor.points.metres).volume,
        "camera_height_m": floor.pose.height_m if floor.pose else None,
        "error_m": floor.errors_m.max() if len(floor.points.names) > MIN_POINTS else None,
        "is_stretched": floor.is_stretched,
        "is_all_trusted": bool(floor.trusted.all()),
        "trusted": [outline[:, 0] * cell_px for outline in outlines],
        "step_m": step_m,
        "lines": _grid_lines(floor, step_m),
    }


def _grid_lines(floor: Floor, step_m: float) -> list[np.ndarray]:
    """In pixels. Each has several points, since a wide lens bends it."""
    places = floor.plane.to_metres(floor.trusted_pixels)
    middle = floor.points.metres.mean(axis=0)
    low = np.maximum(places.min(axis=0), middle - _MOST_LINES / 2 * step_m)
    high = np.minimum(places.max(axis=0), middle + _MOST_LINES / 2 * step_m)
    lines = []
    for axis in 0, 1:
        for count in range(int(np.ceil(low[axis] / step_m)), int(np.floor(high[axis] / step_m)) + 1):
            line = np.linspace(low - step_m, high + step_m, 40)
            line[:, axis] = count * step_m
            pixels = floor.plane.to_pixels(line)
            lines.append(pixels[np.isfinite(pixels[:, 0])].round(1))
    return lines
