"""A folder with a subfolder of clips for each behaviour, as public data sets come."""

import re
from pathlib import Path

from mmhen.errors import InputError
from mmhen.io.files import visible_files
from mmhen.io.names import natural_order
from mmhen.io.video.reader import is_video
from mmhen.teach.behaviours.examples import Example

_SPLIT = re.compile(
    r"(train|training|val|valid|validation|test|testing|dev)([-_ ]?(set|data))?", re.IGNORECASE
)
_CLIP_NUMBER = re.compile(r"[-_ .(]*(clip|seg|segment|part|c|f|t)?[-_ ]?\d+\)?$", re.IGNORECASE)


def folder_examples(folder: Path) -> list[Example]:
    """Folders named train, val and test are looked through, and so are those that hold all the others."""
    videos = sorted(filter(is_video, visible_files(folder)), key=lambda path: natural_order(str(path)))
    places = [
        [name for name in video.relative_to(folder).parts[:-1] if not _SPLIT.fullmatch(name)]
        for video in videos
    ]
    if not any(places):
        # The folder of one behaviour. Those of the others are further sources.
        places = [[folder.resolve().name] for _ in videos]
    if loose := [video for video, place in zip(videos, places, strict=True) if not place]:
        cause = "is beside the folders of the behaviours. Move it into one of them, or out of this folder."
        raise InputError(cause, code="ambiguous", path=loose[0])
    while len({place[0] for place in places}) == 1 and all(len(place) > 1 for place in places):
        places = [place[1:] for place in places]
    return [
        Example(behaviour, video, recording_of(video.stem, inner))
        for video, (behaviour, *inner) in zip(videos, places, strict=True)
    ]


def recording_of(stem: str, folders: list[str]) -> str:
    """What comes before "__" in a clip's name, or else its subfolder, or else its name without the number."""
    if "__" in stem.strip("_"):
        return stem.strip("_").partition("__")[0]
    return "/".join(folders) or _CLIP_NUMBER.sub("", stem)
