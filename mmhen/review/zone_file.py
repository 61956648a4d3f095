"""One camera's zones, in a Labelme file that `analyze` and `temperature` take."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from mmhen.errors import BadValueError, InputError
from mmhen.imaging.outline import outlines, single_outline
from mmhen.io.checking import Place
from mmhen.io.digest import digest_of
from mmhen.io.files import write_json
from mmhen.io.image import write_image
from mmhen.io.labels import shapes
from mmhen.io.labels.labelme import labelme_content, shape_area
from mmhen.io.labels.reading import check_label_version, read_label_json
from mmhen.io.labels.zones import EXCLUDED, MAX_ZONES, is_exclusion, read_zones
from mmhen.io.text import clean_text
from mmhen.structures import Mask, Size
from mmhen.structures.classes import class_key
from mmhen.teach.birds.folder import TeachingFolder

FOLDER = "zones"
_ID = "mmhen_id"
_MIN_AREA_PX = 4

Id = Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]
"""The page makes it up, so that a change which is sent twice is made once."""


class Zone(msgspec.Struct):
    id: Id
    name: Annotated[str, Meta(max_length=100)]
    points: Annotated[list[tuple[float, float]], Meta(min_length=3, max_length=10_000)]


@dataclass(frozen=True)
class ZoneFile:
    """It is read anew for each change, so that what a person has added in Labelme stays."""

    path: Path
    size: Size
    pixels: Callable[[], np.ndarray]
    """Gives the frame that the zones are drawn on."""
    earlier: Path | None = None
    """The zones that an analysis was made with. They are the start, and their file is never changed."""

    def zones(self) -> list[Zone]:
        drawn = ((shape, self._corners(shape)) for shape in self._read()["shapes"])
        return [
            Zone(shape[_ID], EXCLUDED if is_exclusion(shape["label"]) else shape["label"], corners.tolist())
            for shape, corners in drawn
            if len(corners) >= 3
        ]

    def exclusions(self, size: Size) -> list[np.ndarray]:
        """Their polygons on a frame of `size`."""
        scale = np.divide(size, self.size)[::-1]
        return [scale * zone.points for zone in self.zones() if zone.name == EXCLUDED]

    def put(self, zone: Zone) -> None:
        """Add a zone, or change the one with its id."""
        name = clean_text(zone.name).strip()
        if not name:
            raise InputError("A zone needs a name.", code="invalid_value")
        points = np.clip(zone.points, 0, self.size[::-1]).round(1)
        if self._area(points) < _MIN_AREA_PX:
            raise InputError("This zone has no area. Draw it larger.", code="empty")
        content = self._read()
        shape = next((shape for shape in content["shapes"] if shape[_ID] == zone.id), None)
        if shape is None:
            shape = {_ID: zone.id}
            content["shapes"].append(shape)
        shape |= _polygon(name, points)
        if len({class_key(shape["label"]) for shape in content["shapes"]}) > MAX_ZONES:
            cause = (
                f"There can be at most {MAX_ZONES} different zone names. Give zones of the same kind the "
                "same name."
            )
            raise InputError(cause, code="too_large")
        self._write(content)

    def remove(self, zone_id: str) -> None:
        content = self._read()
        self._write(content | {"shapes": [shape for shape in content["shapes"] if shape[_ID] != zone_id]})

    def _corners(self, shape: dict[str, Any]) -> np.ndarray:
        """A point or a line has none. The page does not show those, and keeps them."""
        area = shape_area(shape, self.size, Place(self.path))
        if isinstance(area, Mask):
            area = single_outline(area, self.size) if area.counts else None
        return np.empty((0, 2)) if area is None else area

    def _area(self, points: np.ndarray) -> int:
        try:
            return shapes.fill([points], self.size).area
        except BadValueError as error:
            raise InputError(f"This zone {error}", code=error.code) from error

    def _read(self) -> dict[str, Any]:
        if self.path.exists():
            content = read_label_json(self.path)
        else:
            content = labelme_content(self._earlier_shapes(), f"{self.path.stem}.jpg", self.size)
        try:
            check_label_version(content.get("mmhen", {}).get("version", 0))
            if (content["imageHeight"], content["imageWidth"]) != self.size:
                raise BadValueError("was drawn on a frame of another size. Rename it.", "mismatch")
            seen: set[str] = set()
            for shape in content["shapes"]:
                shape["label"] = clean_text(shape["label"])
                self._corners(shape)
                # Labelme gives a new shape no id, and a copied one that of its original.
                while not isinstance(shape.get(_ID), str) or shape[_ID] in seen:
                    shape[_ID] = digest_of(repr(shape))
                seen.add(shape[_ID])
        except BadValueError as error:
            raise InputError(str(error), code=error.code, path=self.path) from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = "is not a Labelme file. Correct it, or rename it to start again."
            raise InputError(cause, code="malformed", path=self.path) from error
        return content

    def _earlier_shapes(self) -> list[dict[str, Any]]:
        masks = {}
        if self.earlier:
            # The file may have been moved since the analysis.
            with suppress(InputError):
                masks = read_zones(self.earlier, self.size)
        return [
            _polygon(name, points) for name, mask in masks.items() for points in outlines(mask, self.size)
        ]

    def _write(self, content: dict[str, Any]) -> None:
        picture = self.path.with_suffix(".jpg")
        if not picture.exists():
            write_image(picture, self.pixels())
        write_json(self.path, content, indent=2)


def zone_files_of(run: TeachingFolder) -> dict[str, ZoneFile]:
    """By camera. Its zones are drawn on the first of its picked frames."""
    files: dict[str, ZoneFile] = {}
    for frame in run.frames.values():
        file = ZoneFile(run.zones_path(frame.camera), frame.size, partial(run.read_pixels, frame.name))
        files.setdefault(frame.camera, file)
    return files


def _polygon(name: str, points: np.ndarray) -> dict[str, Any]:
    return {"label": name, "points": points.tolist(), "group_id": None, "shape_type": "polygon", "flags": {}}
