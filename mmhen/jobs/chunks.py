"""Long work, saved in chunks as it is done."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from mmhen.errors import InputError
from mmhen.io.atomic import delete, move, temporary_beside

Item = TypeVar("Item")

SAVE_EVERY_S = 20.0
"""With the frames that are under way, a kill then costs less than 30 s."""
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"


class Chunk(NamedTuple):
    start: float
    stop: float
    path: Path


@dataclass(frozen=True)
class ChunkStore:
    """A folder of files named `START_STOP.suffix`. The two are positions, in seconds or in frames.

    Where a chunk ends depends on the machine's speed, so no result may depend on it. Two writers do no harm.
    """

    folder: Path
    suffix: str

    def chunks(self, start: float = 0, stop: float = math.inf) -> list[Chunk]:
        """The chunks within a range, in order. Each has the part of the range that is to be read from it."""
        found = []
        for chunk in self._list():
            own = Chunk(max(chunk.start, start), min(chunk.stop, stop), chunk.path)
            if own.start < own.stop:
                found.append(own)
                start = own.stop
        return found

    def missing(self, start: float = 0, stop: float = math.inf) -> list[tuple[float, float]]:
        """The parts of a range that no chunk covers."""
        chunks = self.chunks(start, stop)
        starts = [start, *(chunk.stop for chunk in chunks)]
        stops = [*(chunk.start for chunk in chunks), stop]
        return [(first, last) for first, last in zip(starts, stops, strict=True) if first < last]

    def fill(
        self,
        items: Iterable[tuple[Item, float]],
        write: Callable[[Path, Iterator[Item], float], None],
        start: float = 0,
        stop: float = math.inf,
        *,
        capacity: float = math.inf,
        weigh: Callable[[Item], float] = lambda _: 1,
        snapshots: bool = False,
        after_save: Callable[[], None] = lambda: None,
    ) -> None:
        """Save the items of a missing range. After an InputError or Ctrl-C, those before it are kept.

        Args:
            items: Each with the position at which the next one starts.
            write: Writes a chunk to a path, from its items and its start. It must take all the items, of
                which the last chunk may have none.
            start: Where the range starts.
            stop: Where it ends. The last chunk reaches up to here.
            capacity: A chunk is closed when its items weigh this much, or after `SAVE_EVERY_S`.
            weigh: An item's weight.
            snapshots: Each chunk holds all that came before, and replaces the earlier ones.
            after_save: May raise, to stop work that nobody needs any more.
        """
        remaining = iter(items)
        while start < stop:
            batch = _Batch(remaining, start, capacity, weigh)
            with temporary_beside(self.folder / f"chunk{self.suffix}") as temporary:
                write(temporary, iter(batch), start)
                end = min(batch.position, stop)
                if end > start:
                    self._add(temporary, start, end, snapshots)
            if batch.error:
                raise batch.error
            start = end
            after_save()

    def _add(self, temporary: Path, start: float, stop: float, snapshots: bool) -> None:
        earlier = self._list() if snapshots else []
        path = self.folder / f"{float(0 if snapshots else start)!r}_{float(stop)!r}{self.suffix}"
        move(temporary, path)
        delete(*(chunk.path for chunk in earlier if chunk.path != path))

    def _list(self) -> list[Chunk]:
        """By start, and the longest first."""
        pattern = re.compile(rf"({_NUMBER})_({_NUMBER}|inf){re.escape(self.suffix)}")
        matches = ((pattern.fullmatch(path.name), path) for path in self.folder.glob(f"*{self.suffix}"))
        chunks = [Chunk(float(match[1]), float(match[2]), path) for match, path in matches if match]
        # A power cut can leave an empty file. Its range is then done again.
        chunks = [chunk for chunk in chunks if chunk.path.stat().st_size]
        return sorted(chunks, key=lambda chunk: (chunk.start, -chunk.stop))


@dataclass
class _Batch(Generic[Item]):
    """The items of one chunk. `position` is where they end, or infinity after the last of all."""

    items: Iterator[tuple[Item, float]]
    position: float
    room: float
    weigh: Callable[[Item], float]
    error: BaseException | None = None

    def __iter__(self) -> Iterator[Item]:
        began = last = time.monotonic()
        try:
            for item, self.position in self.items:  # noqa: B020
                yield item
                self.room -= self.weigh(item)
                now = time.monotonic()
                # The next item will take about as long as this one did.
                if self.room <= 0 or (now - began) + (now - last) >= SAVE_EVERY_S:
                    return
                last = now
            self.position = math.inf
        except (InputError, KeyboardInterrupt) as error:
            self.error = error
