"""A floor's points, checked against each other and against a recording's frame."""

from dataclasses import dataclass, replace

import numpy as np

from mmhen.errors import Code, InputError
from mmhen.recordings.floor.plane import Lens, Plane
from mmhen.recordings.floor.points import MIN_POINTS, FloorPoints
from mmhen.recordings.floor.pose import Pose, best_pose, find_pose
from mmhen.structures import Size

MOST_FORESHORTENING = 6.0
"""The floor is then seen at about 10°."""
MOST_PIXEL_M = 0.1
MOST_SCALE_ERROR = 0.05
"""The standard error of a length, if each point is a pixel off."""
_CELLS = 128
"""Along each side of the frame."""
_ALTERNATIVES = 24
_THINNEST = 0.02
"""Points whose spread across their line is a smaller share of that along it are in a line."""
_SLACK_PX = 4
_SLACK_M = 0.03
_SLACK_SHARE = 0.01
"""A point may be off by the pixels, or the metres, or this share of the marked floor's diagonal."""
_POINTS_FOR_BEND = 7
_STRETCHED = 1.3
_EDGE_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Floor:
    """The way from one recording's pixels to metres."""

    points: FloorPoints
    """In the recording's pixels."""
    plane: Plane
    pose: Pose | None
    trusted: np.ndarray
    """True for each cell of a grid over the frame in which lengths can be measured."""
    is_stretched: bool
    """No ordinary camera would see the points like this."""

    def is_trusted(self, pixels: np.ndarray) -> np.ndarray:
        cells = np.nan_to_num(pixels, nan=-1) / self.plane.lens.frame[::-1] * _CELLS
        columns, rows = cells.clip(0, _CELLS - 1).astype(np.intp).T
        return self.trusted[rows, columns] & np.isfinite(pixels[:, 0])

    def to_metres(self, pixels: np.ndarray) -> np.ndarray:
        """NaN where the floor cannot be trusted."""
        return np.where(self.is_trusted(pixels)[:, None], self.plane.to_metres(pixels), np.nan)

    @property
    def trusted_pixels(self) -> np.ndarray:
        """The middle of each trusted cell."""
        return _cell_middles(self.plane.lens.frame)[self.trusted]

    @property
    def errors_m(self) -> np.ndarray:
        """How far the plane puts each point from where it was measured. Four points always fit exactly."""
        return _errors_m(self.plane, self.points)


def calibrate(points: FloorPoints, frame: Size) -> Floor:
    """Raises InputError if the points cannot be those of a flat floor in this frame."""
    points = _in_frame(points, frame)
    _check_spread(points)
    plane = _fit(points, frame)
    _check_fit(plane, points)
    rng = np.random.default_rng(0)
    click_px = max(1, frame.width / 1920)
    shifts = rng.normal(0, click_px, (_ALTERNATIVES, *points.pixels.shape))
    alternatives = [Plane.fit(points.pixels + shift, points.metres, plane.lens) for shift in shifts]
    trusted = _trusted_cells(plane, alternatives)
    if not trusted.any():
        raise _untrusted_error(plane, points)
    is_stretched = best_pose(plane).stretch > _STRETCHED
    if is_stretched:
        _check_sides(plane, points)
    return Floor(points, plane, find_pose(plane, alternatives, points.camera_height_m), trusted, is_stretched)


def _error(points: FloorPoints, cause: str, code: Code = "malformed", point: int | None = None) -> InputError:
    where = None if point is None else points.names[point]
    return InputError(cause, code=code, path=points.path, where=where, option="floor")


def _in_frame(points: FloorPoints, frame: Size) -> FloorPoints:
    """Points from a scaled copy of the frame are scaled back."""
    marked_on = points.frame or frame
    factors = np.divide(frame, marked_on)[::-1]
    if abs(factors[0] / factors[1] - 1) > 0.02:
        cause = (
            f"was marked on a picture of {marked_on.width}×{marked_on.height}, but the footage is "
            f"{frame.width}×{frame.height}. Mark the points on a whole frame of the footage."
        )
        raise _error(points, cause, "mismatch")
    is_outside = (np.abs(points.pixels / marked_on[::-1] - 0.5) > 0.5 + _EDGE_SHARE).any(axis=1)
    if is_outside.any():
        cause = (
            f"this point lies outside the frame of {marked_on.width}×{marked_on.height} pixels. Read the "
            "points from a frame of this footage, or give their picture's frame_width_px and frame_height_px."
        )
        raise _error(points, cause, "mismatch", int(is_outside.argmax()))
    return replace(points, pixels=points.pixels * factors, frame=frame)


def _check_spread(points: FloorPoints) -> None:
    for places, where in (points.metres, "on the floor"), (points.pixels, "in the picture"):
        _, firsts = np.unique(places, axis=0, return_index=True)
        if len(repeated := np.setdiff1d(range(len(places)), firsts)):
            cause = f"this point has the same position {where} as an earlier one. Correct one of the two."
            raise _error(points, cause, point=int(repeated[0]))
        if not _is_spread(places):
            cause = (
                f"its points lie in a line {where}, or all but one of them do. Give four points of which no "
                "three are in a line, such as the corners of the pen."
            )
            raise _error(points, cause)


def _is_spread(places: np.ndarray) -> bool:
    for point in range(len(places)):
        others = np.delete(places, point, axis=0)
        along, across = np.linalg.svd(others - others.mean(axis=0), compute_uv=False)
        if across <= _THINNEST * along:
            return False
    return True


def _fit(points: FloorPoints, frame: Size) -> Plane:
    """With a bend only if that explains the points far better, and better than one wrong point does."""
    given = points.pixels, points.metres
    plain = Plane.fit(*given, Lens(frame))
    if len(points.names) < _POINTS_FOR_BEND or plain.error_px(*given) < _SLACK_PX / 2:
        return plain
    bent = Plane.fit_with_bend(*given, frame)
    best_without_one = min(
        plane.error_px(rest.pixels, rest.metres) for plane, rest in _without_each(plain, points).values()
    )
    return bent if bent.error_px(*given) < min(plain.error_px(*given) / 2, best_without_one) else plain


def _without_each(plane: Plane, points: FloorPoints) -> dict[int, tuple[Plane, FloorPoints]]:
    """The plane of the other points, for each point that can be spared."""
    found = {}
    for point in range(len(points.names)):
        kept = np.arange(len(points.names)) != point
        rest = replace(points, pixels=points.pixels[kept], metres=points.metres[kept])
        if _is_spread(rest.metres):
            found[point] = Plane.fit(rest.pixels, rest.metres, plane.lens), rest
    return found


def _errors_m(plane: Plane, points: FloorPoints) -> np.ndarray:
    return np.linalg.norm(plane.to_metres(points.pixels) - points.metres, axis=1)


def _fits(plane: Plane, points: FloorPoints) -> bool:
    errors_px = np.linalg.norm(plane.to_pixels(points.metres) - points.pixels, axis=1)
    if not np.isfinite(errors_px).all():
        return False
    slack_m = max(_SLACK_M, _SLACK_SHARE * float(np.hypot(*np.ptp(points.metres, axis=0))))
    return bool(((errors_px <= _SLACK_PX) | (_errors_m(plane, points) <= slack_m)).all())


def _check_fit(plane: Plane, points: FloorPoints) -> None:
    if _fits(plane, points):
        return
    count = len(points.names)
    if count == MIN_POINTS:
        cause = (
            "the order of its points in the picture differs from their order on the floor. Check that each "
            "point has the right position in metres, and that no number is mistyped."
        )
        raise _error(points, cause)
    suspects = [point for point, fitted in _without_each(plane, points).items() if _fits(*fitted)]
    if len(suspects) == 1:
        cause = "this point does not fit the others. Check its four numbers, and that it lies on the floor."
        raise _error(points, cause, point=suspects[0])
    cause = (
        "its points do not fit one flat floor. Check that no number is mistyped, and that no two points "
        "are swapped."
    )
    if count < _POINTS_FOR_BEND:
        cause += (
            " With more points, mmhen can tell you which one is wrong. If the lens bends straight lines, "
            f"give {_POINTS_FOR_BEND} or more points, spread over the floor."
        )
    raise _error(points, cause)


def _check_sides(plane: Plane, points: FloorPoints) -> None:
    """From straight above, it shows when a pen's length was given for its width."""
    sides = np.ptp(points.metres, axis=0)
    exchanged = Plane.fit(points.pixels, points.metres * sides[::-1] / sides, plane.lens)
    sizes = plane.pixel_sizes_m(points.pixels)[0]
    if sizes.max() < 1.15 * sizes.min() and best_pose(exchanged).stretch < 1.05:
        cause = (
            f"the side of {sides.max():.3g} m is the shorter one in the picture. Check whether the length "
            "and the width are swapped."
        )
        raise _error(points, cause)


def _cell_middles(frame: Size) -> np.ndarray:
    shares = (np.arange(_CELLS) + 0.5) / _CELLS
    return np.stack(np.meshgrid(shares * frame.width, shares * frame.height), axis=-1)


def _trusted_cells(plane: Plane, alternatives: list[Plane]) -> np.ndarray:
    middles = _cell_middles(plane.lens.frame)
    least, most = plane.pixel_sizes_m(middles)
    if not all(np.isfinite(other.matrix).all() for other in alternatives):
        return np.zeros(least.shape, bool)
    areas = np.array([np.prod(other.pixel_sizes_m(middles), axis=0) for other in alternatives])
    errors = np.sqrt(areas).std(axis=0) / np.sqrt(least * most)
    return (most <= MOST_FORESHORTENING * least) & (most <= MOST_PIXEL_M) & (errors <= MOST_SCALE_ERROR)


def _untrusted_error(plane: Plane, points: FloorPoints) -> InputError:
    [least], _ = plane.pixel_sizes_m(points.pixels.mean(axis=0, keepdims=True))
    if least > MOST_PIXEL_M / 2:
        cause = (
            f"according to these points, one pixel covers {least:.2g} m of floor. Check that x_m and y_m "
            "are in metres."
        )
    else:
        cause = (
            "its points are too close together, or the floor is seen at too flat an angle, to measure "
            "lengths on it. Check the numbers, and choose points that are far apart."
        )
    return _error(points, cause)
