"""Redoes an analysis in its own folder, in another process, while the page stays open."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmhen.behaviour.folder import ANALYSIS, SUMMARY

_MAX_MESSAGE = 2000


class Redo:
    """`arguments` are further flags of `mmhen analyze`. The saved detections are used again."""

    def __init__(self, folder: Path, arguments: Sequence[str]) -> None:
        self._summary = folder / SUMMARY
        self._written_ns = self._summary.stat().st_mtime_ns
        manifest = ANALYSIS.read_manifest(folder)
        # Without this flag, the annotated video would be deleted.
        annotate = bool(manifest and manifest.fingerprint and manifest.fingerprint.settings.get("annotate"))
        place = str(folder.absolute())
        # With -P, no file in the user's working folder can stand in for a module.
        command = [sys.executable, "-P", "-m", "mmhen", "analyze", place, *arguments]
        command += ["--out", place, "--overwrite"]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command + ["--annotate"] * annotate,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def failure(self) -> str:
        """Once it has ended: why it wrote nothing, or else nothing. Unreadable footage does not stop it."""
        if self._summary.exists() and self._summary.stat().st_mtime_ns != self._written_ns:
            return ""
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace").strip()[-_MAX_MESSAGE:] or "It was stopped."

    def close(self) -> None:
        """The earlier results stay whole."""
        self._process.terminate()
        self._process.wait()
        self._errors.close()
