"""The cage or pen that a video or a labelled image shows, as far as its path tells."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from mmhen.recordings.cameras import camera_in_name, folder_in_name
from mmhen.recordings.names import undated_folder


def _numbered(words: str) -> re.Pattern[str]:
    """A word with its number or letter: `cage3`, `Pen_12b`, `cage-a` and `CageA`, but not `cages`."""
    mark = r"[-_ .#]?\d{1,4}[a-z]?|[-_ ][a-z]\d{0,3}|(?<=(?-i:[a-z]))(?-i:[A-Z])\d{0,3}"
    return re.compile(rf"(?<![a-z])(?:{words})(?:{mark})(?![a-z\d])", re.IGNORECASE)


_CAGE = _numbered("cage|pen|coop|笼|栏")
_CAMERA = _numbered("camera|cam|channel|ch")
_PLACE = _numbered("farm|house|barn|shed|room")
_TIME_OF_DAY = re.compile(r"(?<![^\W_])[0-2]\d([-_.:])[0-5]\d(?:\1[0-5]\d)?$")
_FOLDERS_ABOVE = 4
_ROBOFLOW_HASH = re.compile(r"\.rf\.\w+")
_LABEL_STUDIO_HASH = re.compile(r"^[0-9a-f]{8}-(?<!\d{8}-)")


def without_hashes(name: str) -> str:
    """The path without what Roboflow and Label Studio add to a file's name."""
    path = PurePosixPath(name)
    return str(path.parent / _LABEL_STUDIO_HASH.sub("", _ROBOFLOW_HASH.sub("", path.name)))


def cage_of_video(name: str, path: Path) -> str:
    """`name` is the video's path below the folder that the inputs share. That folder may name the cage."""
    folders = [
        part for part in path.resolve().parent.parts if _CAGE.fullmatch(part) or _PLACE.fullmatch(part)
    ]
    parts = path.resolve().parts[1:]
    # A name that is only a date or a time takes the nearest folder that says more.
    longer = ("/".join(parts[-count:]) for count in range(2, _FOLDERS_ABOVE + 2))
    cameras = (camera for camera in map(_camera, longer) if any(map(str.isalpha, camera)))
    # Below the folder of one day, the next folder may be an hour.
    with_above = "/".join(parts[-name.count("/") - 2 :])
    dated = name if undated_folder(with_above.partition("/")[0]) else with_above
    return _named_by(_CAGE, "/".join([*folders, name])) or _camera(dated) or next(cameras, "")


def cage_of_image(name: str, video: str | None) -> str | None:
    """None if the path does not tell. Two cameras on one pen give the same pen.

    Example:
        >>> cage_of_image("2025-03-14/room2/pen3_cam1_0007.jpg", None)
        'room2/pen3'
    """
    if not video:
        text = without_hashes(name)
        return _named_by(_CAGE, text) or _named_by(_CAMERA, text)
    video = PurePosixPath(video).name
    folder = folder_in_name(name).removesuffix(video).rstrip("/")
    path = f"{folder or '.'}/{video}.mp4"
    # Frames get sorted into folders of any kind, so those count only if the video's name says nothing.
    return _named_by(_CAGE, path) or _camera(f"{video}.mp4") or _camera(path) or None


def cage_key(cage: str) -> str:
    """Equal for `Cage_01` and `cage1`."""
    return "/".join(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", cage.casefold())) or cage


def with_one_spelling(cages: Sequence[str | None]) -> list[str | None]:
    """Each cage as it is first spelt."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(cage_key(cage), cage) if cage else None for cage in cages]


def _camera(name: str) -> str:
    """A time of day tells no cage, even without its date."""
    return _TIME_OF_DAY.sub("", camera_in_name(name)).strip("-_. /")


def _named_by(words: re.Pattern[str], text: str) -> str | None:
    if not (named := words.findall(text)):
        return None
    places = {cage_key(place): place for place in _PLACE.findall(text)}
    last = next(word for word in named if cage_key(word) == cage_key(named[-1]))
    return "/".join([*places.values(), last])
