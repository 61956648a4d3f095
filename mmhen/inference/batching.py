"""Gathers the calls of several threads into batches, as a GPU wants them."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Kind = TypeVar("Kind", bound=Hashable)
Result = TypeVar("Result")


class Batcher(Generic[Kind, Item, Result]):
    """Whichever thread gets its turn runs all that waits and is of its kind, up to `most` items."""

    def __init__(self, work: Callable[[Kind, list[Item]], Sequence[Result]], most: int) -> None:
        self._work = work
        self._most = most
        self._turn = threading.Lock()
        self._waiting: dict[Future[Result], tuple[Kind, Item]] = {}

    def __call__(self, kind: Kind, item: Item) -> Result:
        own: Future[Result] = Future()
        self._waiting[own] = kind, item
        while not own.done():
            with self._turn:
                if not own.done():
                    self._run(kind)
        return own.result()

    def _run(self, kind: Kind) -> None:
        batch = [future for future, (other, _) in self._waiting.copy().items() if other == kind][: self._most]
        items = [self._waiting.pop(future)[1] for future in batch]
        try:
            for future, result in zip(batch, self._work(kind, items), strict=True):
                future.set_result(result)
        except BaseException as error:
            for future in batch:
                future.set_exception(error)
