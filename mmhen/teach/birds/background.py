"""A teaching in a process of its own, so that it outlives the page that started it."""

import subprocess
import sys
from contextlib import suppress

import psutil

from mmhen.errors import InputError
from mmhen.jobs.manifest import HIDDEN
from mmhen.teach.birds.folder import TeachingFolder
from mmhen.teach.birds.status import Status, write_status


def start_teaching(folder: TeachingFolder) -> subprocess.Popen[bytes]:
    """Teach from the marks as they are now. It goes on from the last model, or from an interruption.

    `folder.status()` follows it, and says why if it fails.
    """
    if folder.status().state == "running":
        raise InputError("is already being taught. Wait for that to finish.", code="busy", path=folder.path)
    (folder.path / HIDDEN).mkdir(exist_ok=True)
    # With -P, no file in the user's working folder can stand in for a module.
    command = [sys.executable, "-P", "-m", "mmhen.teach.birds", str(folder.path.absolute())]
    with (folder.path / HIDDEN / "teaching.log").open("wb") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    write_status(folder.status_path, Status("running", "Starting", pid=process.pid))
    return process


def stop_teaching(folder: TeachingFolder) -> None:
    """The work that is done is kept, and the last model stays."""
    if (status := folder.status()).state == "running":
        with suppress(psutil.Error):
            psutil.Process(status.pid).terminate()
