"""Serves the page of one folder, on this computer alone."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import filelock
import waitress
from waitress.wasyncore import close_all

from mmhen.errors import InputError
from mmhen.jobs.manifest import HIDDEN
from mmhen.jobs.options import DEFAULT_PORT
from mmhen.review.app import ReviewApp
from mmhen.review.guard import new_token
from mmhen.review.view import View

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 20_000_000
_THREADS = 12
"""A browser opens six connections, and a save from a second tab must not wait for the first one's."""


class ReviewServer:
    """A page that is being served. Use it in a `with` block, or call `close`.

    Attributes:
        url: The address to open. It contains the access token, so do not share it.
        port: The port that it listens on.
        app: Its routes and views.
    """

    def __init__(self, folder: Path, views: Sequence[type[View]], port: int | None = None) -> None:
        self.folder = folder.resolve()
        self._finished = threading.Event()
        token = new_token()
        with ExitStack() as stack:
            stack.enter_context(_only_page_of(folder))
            listener = stack.enter_context(_listen(port))
            self.port: int = listener.getsockname()[1]
            self.url = f"http://{LOOPBACK}:{self.port}/{token}/"
            self.app = ReviewApp(self.folder, views, token, self._finished.set)
            stack.enter_context(_serving(self.app, listener))
            stack.callback(self.app.close)
            self._stack = stack.pop_all()

    def wait(self) -> None:
        """Until the person presses Finish on the page."""
        # On Windows, Ctrl-C does not end a wait that has no limit.
        while not self._finished.wait(0.5):
            pass

    def close(self) -> None:
        self._finished.set()
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@contextmanager
def _only_page_of(folder: Path) -> Iterator[None]:
    """Two servers could each overwrite what the other has saved."""
    lock = filelock.FileLock(folder / HIDDEN / "review.lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        cause = (
            "is already open in another page. Open the address that was printed for that page, or stop "
            "that page with Ctrl-C in its terminal."
        )
        raise InputError(cause, code="busy", path=folder) from error
    except OSError:
        # A read-only folder can still be looked at, and some network disks have no locks.
        pass
    try:
        yield
    finally:
        lock.release()


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((LOOPBACK, DEFAULT_PORT))
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        cause = "is in use, or is not allowed. Choose another port, or leave it out."
        raise InputError(cause, code="unavailable", option="port", value=port) from error


@contextmanager
def _serving(app: ReviewApp, listener: socket.socket) -> Iterator[None]:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server = waitress.create_server(
        app.flask,
        map=channels,
        sockets=[listener],
        threads=_THREADS,
        max_request_body_size=MAX_REQUEST_BYTES,
        ident="mmhen",
    )
    thread = threading.Thread(target=server.run, name="mmhen review", daemon=True)
    thread.start()
    try:
        yield
    finally:
        # Saves that have begun are finished first. The sockets must be closed by the thread that polls them.
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: close_all(channels))
        thread.join()
