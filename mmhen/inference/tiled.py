"""A large frame in overlapping tiles, with each bird counted once."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from mmhen.errors import InputError, option_name
from mmhen.imaging.crop import cut_mask
from mmhen.imaging.overlap import box_intersections, mask_iou
from mmhen.imaging.tiling import Tile, tile_grid, tiles_along
from mmhen.imaging.warp import warp_instances
from mmhen.inference.model import Model, Predictor
from mmhen.io.image import MAX_PIXELS
from mmhen.structures import Frame, Instances, Mask, Size

EDGE_PX = 3
"""A box that ends this near a seam may have been cut by it."""
SAME_BIRD_IOU = 0.5
MAX_TILES = 5000


@dataclass(eq=False)
class _TileDetection:
    label: int
    score: float
    box: np.ndarray
    mask: Mask
    tiles: list[Tile]
    cut: bool
    other_scores: dict[Tile, float] = field(default_factory=dict)
    """What the other tiles that found this bird gave her."""


class TiledModel(Predictor):
    """Scales a frame by `scale`, and runs the model on tiles of the size of its training images."""

    def __init__(self, model: Model, scale: float = 1) -> None:
        super().__init__(model.card)
        self.model = model
        self.scale = scale
        self.workers = model.workers
        self.threshold = model.threshold
        self._tile = Size(*model.card.image_size)
        # Then all but the largest birds lie whole in some tile.
        self._overlap = min(math.ceil(model.card.bird_sizes[1]) + 2 * EDGE_PX, min(self._tile) // 2)

    def find_birds(self, frame: Frame, min_score: float) -> Instances:
        whole = Size(*frame.pixels.shape[:2])
        (pixels, tiles) = self.cut(frame.pixels, frame.name)
        size = Size(*pixels.shape[:2])
        detections = [
            bird for tile in tiles for bird in self._detect_in_tile(pixels, tile, frame.name, min_score)
        ]
        merged = _merge_tiles(detections, tiles, size)
        _score_by_best_view(merged, tiles, size)
        kept = sorted((bird for bird in merged if bird.score >= min_score), key=lambda bird: -bird.score)
        birds = Instances.of(
            size,
            [bird.label for bird in kept],
            [bird.mask for bird in kept],
            [bird.box for bird in kept],
            [bird.score for bird in kept],
        )
        if size == whole:
            return birds
        matrix = np.array([[whole.width / size.width, 0, 0], [0, whole.height / size.height, 0]])
        return warp_instances(birds, matrix, whole)[0]

    def cut(self, pixels: np.ndarray, place: str = "An image") -> tuple[np.ndarray, list[Tile]]:
        """A frame at the scale, and its tiles."""
        size = self.scaled_size(Size(*pixels.shape[:2]), place)
        if size != pixels.shape[:2]:
            pixels = cv2.resize(
                pixels, size[::-1], interpolation=cv2.INTER_AREA if self.scale < 1 else cv2.INTER_LINEAR
            )
        return pixels, tile_grid(size, self._tile, self._overlap)

    def scaled_size(self, size: Size, place: str) -> Size:
        """Refuses a size that is too large."""
        size = Size(*(max(1, round(side * self.scale)) for side in size))
        tiles = math.prod(tiles_along(*sides, self._overlap) for sides in zip(size, self._tile, strict=True))
        if math.prod(size) > MAX_PIXELS or tiles > MAX_TILES:
            raise InputError(
                f"at a scale of {self.scale:g} it has {math.prod(size) / 10**6:.0f} megapixels in {tiles} "
                f"tiles, but the limits are {MAX_PIXELS // 10**6} megapixels and {MAX_TILES} tiles. Lower "
                f"{option_name('scale')}.",
                code="too_large",
                path=place,
                option="scale",
            )
        return size

    def view(self, pixels: np.ndarray, tile: Tile) -> np.ndarray:
        """A frame narrower than a tile is padded, or the model would enlarge it."""
        spare = np.subtract(self._tile, tile.size)
        return np.pad(pixels[tile.window], ((0, spare[0]), (0, spare[1]), (0, 0)))

    def _detect_in_tile(
        self, pixels: np.ndarray, tile: Tile, name: str, min_score: float | None
    ) -> list[_TileDetection]:
        view = self.view(pixels, tile)
        birds = self.model.detect(Frame(name, view), min_score)
        size = Size(*pixels.shape[:2])
        detections = []
        for label, score, box, mask in zip(birds.labels, birds.scores, birds.boxes, birds.masks, strict=True):
            if mask is not None and (mask := cut_mask(mask, tile.size)).counts:
                # Only the mask's own box shows whether a seam cuts the bird.
                box = box if self.card.box_scale == 1 else np.array(mask.box, float)
                box = box.clip(0, tile.size[::-1] * 2) + (tile.left, tile.top) * 2
                moved = mask.moved(tile.left, tile.top)
                detections.append(
                    _TileDetection(label, score, box, moved, [tile], not _contains(tile, box, size))
                )
        return detections


def _bounds(tile: Tile) -> np.ndarray:
    return np.array([tile.left, tile.top, tile.left + tile.size.width, tile.top + tile.size.height])


def _contains(tile: Tile, box: np.ndarray, frame: Size, margin: float = EDGE_PX) -> bool:
    """The box lies in the tile, clear of its seams. The frame's own edge is no seam."""
    return bool(_lies_within(_bounds(tile), box, frame, margin))


def _lies_within(bounds: np.ndarray, box: np.ndarray, frame: Size, margin: float = EDGE_PX) -> np.ndarray:
    clearance = (box - bounds) * (1, 1, -1, -1)
    return ((clearance >= margin) | (bounds == (0, 0, frame.width, frame.height))).all(axis=-1)


def _merge_tiles(detections: list[_TileDetection], tiles: list[Tile], frame: Size) -> list[_TileDetection]:
    """Whole birds first, best first. A part is dropped for a whole, and parts of one bird are joined."""
    kept: list[_TileDetection] = []
    boxes = np.zeros((len(detections), 4))
    for bird in sorted(detections, key=lambda bird: (bird.cut, -bird.score)):
        near = np.flatnonzero(box_intersections(bird.box[None], boxes[: len(kept)])[0])
        same = next((row for row in near if _is_same_bird(bird, kept[row])), None)
        if same is None:
            boxes[len(kept)] = bird.box
            kept.append(bird)
        elif kept[same].cut:
            _merge_part(kept[same], bird)
            boxes[same] = kept[same].box
        else:
            kept[same].other_scores.setdefault(bird.tiles[0], bird.score)
    # A lone part that another tile saw with room to spare, and took for no bird, is none.
    return [
        bird
        for bird in kept
        if not bird.cut
        or len(bird.tiles) > 1
        or not any(
            _contains(tile, bird.box, frame, margin=np.max(bird.box[2:] - bird.box[:2])) for tile in tiles
        )
    ]


def _score_by_best_view(birds: list[_TileDetection], tiles: list[Tile], frame: Size) -> None:
    """Of the tiles that hold a bird whole, the one with her nearest to its centre gives her score.

    The threshold was chosen for one look at each place. The best of several looks would add false alarms.
    """
    bounds = np.stack([_bounds(tile) for tile in tiles])
    centres = (bounds[:, :2] + bounds[:, 2:]) / 2
    for bird in birds:
        if not bird.cut:
            distances = np.linalg.norm(centres - (bird.box[:2] + bird.box[2:]) / 2, axis=1)
            nearest = np.where(_lies_within(bounds, bird.box, frame), distances, np.inf).argmin()
            scores = bird.other_scores | {bird.tiles[0]: bird.score}
            bird.score = scores.get(tiles[nearest], 0)


def _is_same_bird(bird: _TileDetection, other: _TileDetection) -> bool:
    """Two tiles' masks are compared where both tiles can see."""
    if bird.tiles[0] in other.tiles:
        return False
    for tile in other.tiles:
        bounds = np.stack([_bounds(tile), _bounds(bird.tiles[0])])
        (left, top) = bounds[:, :2].max(axis=0).tolist()
        (right, bottom) = bounds[:, 2:].min(axis=0).tolist()
        if right > left and bottom > top:
            shared = Size(bottom - top, right - left)
            first, second = (cut_mask(one.mask.moved(-left, -top), shared) for one in (bird, other))
            if mask_iou([first], [second])[0, 0] > SAME_BIRD_IOU:
                return True
    return False


def _merge_part(bird: _TileDetection, part: _TileDetection) -> None:
    bird.mask = Mask.union([bird.mask, part.mask])
    bird.box = np.concatenate([np.minimum(bird.box, part.box)[:2], np.maximum(bird.box, part.box)[2:]])
    bird.tiles += part.tiles
