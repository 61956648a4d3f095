"""What a shell does to a path on Linux and macOS. On Windows and in Python, nothing else does it."""

import glob
import os
import re
from pathlib import Path

_WILDCARD = re.compile(r"[*?]|\[.+\]")


class WildcardMatch(type(Path())):  # type: ignore[misc]
    """A path that a wildcard found. Nobody asked for it by name, so a command may pass over it."""


def expand_home(path: Path) -> Path:
    is_in_home = path.parts[:1] == ("~",) and not os.path.lexists(path)
    return path.expanduser() if is_in_home else path


def expand_wildcards(path: Path) -> list[Path]:
    """The matches in order, without hidden files. A path that exists, or matches nothing, stays as it is."""
    path = expand_home(path)
    if not _WILDCARD.search(str(path)) or os.path.lexists(path):
        return [path]
    matches = [Path(path.anchor)]
    for part in path.parts[1:] if path.anchor else path.parts:
        matches = [match for folder in matches for match in _matches_in(folder, part)]
    return [WildcardMatch(match) for match in sorted(set(matches))] or [path]


def _matches_in(folder: Path, part: str) -> list[Path]:
    if os.path.lexists(folder / part):
        return [folder / part]
    if not _WILDCARD.search(part) or not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir may raise)
        return []
    if part == "**":
        return [folder, *(folder / name for name in glob.glob("**/", root_dir=folder, recursive=True))]  # noqa: PTH207
    # In "pen [2]*.mp4" the brackets are more likely a part of the name than a choice of letters.
    patterns = (part.replace("[", "[[]"), part)
    found = (glob.glob(pattern, root_dir=folder) for pattern in patterns)  # noqa: PTH207 (it hides dot files)
    return [folder / name for name in next(filter(None, found), [])]
