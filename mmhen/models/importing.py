"""Ways to shorten the import of torch and MMDetection, which is most of a short command's time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """The imports make a million objects that all stay. The garbage collector would scan them many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This moves them to the oldest generation without a scan. What the caller has frozen must stay so.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def as_if_not_installed(*packages: str) -> Iterator[None]:
    """Inside the block these packages cannot be imported, unless they already are. Afterwards they can."""
    hidden = [name for name in packages if name not in sys.modules]
    for name in hidden:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
