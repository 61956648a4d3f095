"""Finds the videos that labelled frames and BORIS files name."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from mmhen.errors import InputError, option_name
from mmhen.io.digest import digest_if_readable
from mmhen.io.files import find_files
from mmhen.io.names import best_matches
from mmhen.io.video.reader import is_video


class VideoFinder:
    """It looks among the given videos. Without any, it looks in and beside the two folders above a source."""

    def __init__(self, given: Sequence[Path], source: Path) -> None:
        self._given = given
        self._source = source.absolute()

    def find(self, stated: str, digest: str | None = None) -> Path | None:
        """`stated` is a name or a path, perhaps of another computer. `digest` is its `quick_digest`."""
        if not self._given and is_video(Path(stated)) and (path := self._source.parent / stated).is_file():
            return path
        for videos in self._places:
            matches = best_matches(stated, videos)
            same = (path for path in [*matches, *videos] if digest_if_readable(path) == digest)
            if digest and (found := next(same, None)):
                return found
            # Recorders give each day's file the same name, so a name does not outweigh a digest.
            if digest and not self._given:
                continue
            if len(set(map(digest_if_readable, matches))) > 1:
                cause = (
                    f"its video {stated} could be {matches[0]} or {matches[1]}. Give the right one with "
                    f"{option_name('videos')}."
                )
                raise InputError(cause, code="ambiguous", path=self._source, option="videos")
            if matches:
                return matches[0]
        return None

    @cached_property
    def _places(self) -> list[list[Path]]:
        """The videos to choose from, the nearest first."""
        if self._given:
            return [find_files(self._given, is_video, "contains no video. Give videos, or a folder of them.")]
        folders = [self._source, *self._source.parents[:2]]
        return [list(filter(is_video, [*folder.glob("*"), *folder.glob("*/*")])) for folder in folders]
