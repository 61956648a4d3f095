"""The tab on which zones and exclusions are drawn."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from mmhen.behaviour.folder import recording_file
from mmhen.errors import InputError
from mmhen.io.names import safe_name
from mmhen.review.pictures import Picture, still
from mmhen.review.view import AnalysisView, View, get, post
from mmhen.review.zone_file import FOLDER, Id, Zone, ZoneFile, zone_files_of
from mmhen.teach.birds.folder import TeachingFolder, is_teaching


class ZonesView(View):
    name = "zones"
    title = "Zones"
    source: ClassVar[str]
    """The kind of folder, which decides the command that the page offers."""
    files: dict[str, ZoneFile]
    """By camera or recording."""

    @get("cameras")
    def cameras(self) -> dict[str, Any]:
        cameras = [{"name": name, "path": file.path} for name, file in self.files.items()]
        return {"source": self.source, "cameras": cameras}

    @get("picture")
    def picture(self, camera: str) -> Picture:
        return still(self._file(camera).pixels())

    @get("zones")
    def zones(self, camera: str) -> dict[str, Any]:
        file = self._file(camera)
        return {"zones": file.zones(), "size": file.size._asdict(), "exists": file.path.exists()}

    @post("put")
    def put(self, camera: str, body: Zone) -> None:
        self._file(camera).put(body)

    @post("remove")
    def remove(self, camera: str, body: Id) -> None:
        self._file(camera).remove(body)

    def written(self) -> list[Path]:
        return [self.folder / FOLDER]

    def _file(self, camera: str) -> ZoneFile:
        if camera not in self.files:
            raise InputError("is not a camera of this study.", code="unknown_name", where=camera)
        return self.files[camera]


class AnalysisZonesView(ZonesView, AnalysisView):
    source = "analysis"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.files = {}
        for name, recording in self.footage.recordings.items():
            path = folder / safe_name(recording_file(FOLDER, ".json", name))
            pixels = partial(self.footage.first_view, name)
            self.files[name] = ZoneFile(path, recording.size, pixels, recording.zones)


class TeachingZonesView(ZonesView):
    source = "teaching"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.files = zone_files_of(TeachingFolder(folder))

    @staticmethod
    def fits(folder: Path) -> bool:
        return is_teaching(folder)
