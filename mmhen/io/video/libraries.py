"""Loads OpenCV and PyAV together on a Mac, without the system's warning about their two copies of FFmpeg."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

# These two classes record from a camera and a microphone. mmhen opens neither.
_DUPLICATE_CLASS = re.compile(rb"objc\[\d+\]: Class AVF(Frame|Audio)Receiver is implemented in both .*\n?")
_STDERR = 2


def load_video_libraries() -> None:
    with _without_duplicate_warnings():
        import_module("av")
        import_module("cv2")


@contextmanager
def _without_duplicate_warnings() -> Iterator[None]:
    """The system writes them past `sys.stderr`. Whatever else is written comes out at the end."""
    with ExitStack() as stack:
        try:
            original = stack.enter_context(os.fdopen(os.dup(_STDERR), "wb"))
            held = stack.enter_context(tempfile.TemporaryFile())
        except OSError:
            # Without standard error, or with a full disk, the import must still work.
            yield
            return
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original.fileno(), _STDERR)
            held.seek(0)
            original.write(_DUPLICATE_CLASS.sub(b"", held.read()))
