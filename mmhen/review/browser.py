"""Brings the person to the page."""

import getpass
import os
import socket
import sys
import threading
import webbrowser

from mmhen.progress import status


def announce(url: str, port: int, browser: bool) -> None:
    status(f"The page is at {url}")
    if "SSH_CONNECTION" in os.environ:
        login = f"{getpass.getuser()}@{socket.gethostname()}"
        tunnel = f"ssh -N -L {port}:127.0.0.1:{port} {login}"
        status(f"To open it on your own computer, first run this command on that computer: {tunnel}")
    if browser:
        open_in_browser(url)


def open_in_browser(url: str) -> bool:
    """False on a computer without a desktop."""
    if _has_desktop():
        # Some browsers return only when their window is closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    return _has_desktop()


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
