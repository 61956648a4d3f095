"""Key frames from video."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mmhen.errors import InputError
from mmhen.imaging.zones import Zone
from mmhen.io.atomic import move
from mmhen.io.digest import quick_digest
from mmhen.io.files import check_record_version, read_json, to_jsonable, visible_files, write_json
from mmhen.io.footage import is_footage
from mmhen.io.image import write_image
from mmhen.io.names import fold_case
from mmhen.io.partials import atomic_folder, clear_leftovers
from mmhen.io.tables import write_rows
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.flir import is_sequence
from mmhen.io.thermal.sequence import SequenceFrame, decode_sequence, sequence_info
from mmhen.io.thermal.stills import check_no_optics, write_thermal_png
from mmhen.io.video.reader import DecodedFrame, decode_video, video_info
from mmhen.prepare.frames.keyframes import KeyFrameRule, Pick, Picker
from mmhen.prepare.frames.names import PLOT_ENDING, RECORD, frame_name
from mmhen.prepare.frames.plot import plot_differences
from mmhen.progress import with_progress
from mmhen.structures import Size

SHEET = "frames.csv"
_VERSION = 1
_WAITING_PLOT = ".plot.png"
"""The plot arrives within the folder and then moves out, so that it is never that of other frames."""
_HELD_PIXELS = 150_000_000
"""With a count, most picks are soon withdrawn, so they wait in memory up to this: about 230 MB."""


@dataclass(frozen=True)
class KeyFrames:
    video: Path
    folder: Path
    plot: Path
    files: list[Path]
    times_s: list[float]
    frames_read: int
    duration_s: float
    threshold: float | None
    """In grey levels. None where a number of frames was asked for."""
    done_before: bool


class SomeVideosFailedError(InputError):
    """The other videos were done, and are in `done`."""

    def __init__(self, problems: Sequence[str], done: list[KeyFrames]) -> None:
        super().__init__(*problems)
        self.done = done


def frames(
    videos: Sequence[Path],
    out: Path,
    *,
    threshold: float | None = None,
    count: int | None = None,
    min_interval_s: float | None = None,
    exclude: Sequence[tuple[int, int, int, int]] = (),
    image_format: str = "jpg",
    thermal: ThermalOptions | None = None,
    overwrite: bool = False,
) -> list[KeyFrames]:
    """Write the key frames of each video, or of every video in a folder, to a folder of its own in `out`.

    A frame is picked when its mean grey-level difference from the last pick reaches `threshold`, which is
    chosen from the footage unless it or a `count` of frames for each video is given. `exclude` holds
    left, top, width and height of zones that do not count. Videos that an earlier call finished with the
    same settings are passed over. One that cannot be read raises an InputError once the others are done.
    The frames of a FLIR sequence become PNGs that hold their temperatures, worked out with `thermal`.
    """
    rule = KeyFrameRule(threshold, count, min_interval_s, tuple(Zone(*zone) for zone in exclude))
    if image_format not in ("jpg", "png"):
        raise InputError(f"--format {image_format}: expected jpg or png.")
    if Path(out).is_file():
        raise InputError(f"{out}: is a file. Give a folder for the frames.")
    done, problems = [], list[str]()
    for video, name in _folder_names(_found([Path(video) for video in videos])).items():
        try:
            suffix = ".png" if is_sequence(video) else f".{image_format}"
            done.append(
                _one_video(video, Path(out) / name, rule, suffix, thermal or ThermalOptions(), overwrite)
            )
        except InputError as error:
            problems.extend(error.problems)
    if problems:
        raise SomeVideosFailedError(problems, done)
    return done


def _found(paths: Sequence[Path]) -> list[Path]:
    videos: dict[Path, Path] = {}
    for path in paths:
        if path.is_dir():
            inside = list(filter(is_footage, visible_files(path)))
            if not inside:
                raise InputError(f"{path}: holds no video. Give video files, or a folder of them.")
        else:
            inside = [path]
        videos |= {video.resolve(): video for video in inside}
    return list(videos.values())


def _folder_names(videos: Sequence[Path]) -> dict[Path, str]:
    """The file's stem, with as much of its path as it takes to tell namesakes apart."""
    names = {video: video.stem.strip(". ") or "video" for video in videos}
    for with_suffix in (False, True):
        uses = Counter(map(fold_case, names.values()))
        paths = {video: video.resolve() for video, name in names.items() if uses[fold_case(name)] > 1}
        for video, path in paths.items():
            shared = [other.parent for other in paths.values() if other.anchor == path.anchor]
            folders = path.parent.relative_to(os.path.commonpath(shared)).parts
            names[video] = "_".join([*folders, video.stem, *([video.suffix[1:]] if with_suffix else [])])
    return names


def _one_video(
    video: Path, folder: Path, rule: KeyFrameRule, suffix: str, thermal: ThermalOptions, overwrite: bool
) -> KeyFrames:
    decoded: Iterable[DecodedFrame | SequenceFrame]
    if is_sequence(video):
        info, decoded = sequence_info(video), decode_sequence(video, thermal)
    else:
        check_no_optics(video, thermal)
        info, decoded = video_info(video), decode_video(video)
    optics = {option: getattr(thermal, option) for option in thermal.optics}
    settings = to_jsonable(asdict(rule) | {"suffix": suffix} | optics)
    record: dict[str, Any] = {"version": _VERSION, "source": quick_digest(video), "settings": settings}
    if (folder / RECORD).is_file():
        earlier = _read_record(folder / RECORD)
        if not overwrite and record.items() <= earlier.items():
            clear_leftovers(folder.resolve())
            return _finished(video, folder, earlier, done_before=True)
        _refuse_to_replace(folder, earlier, overwrite)

    picker = Picker(rule, info.size, video)
    with atomic_folder(folder, overwrite, RECORD, (video,)) as partial, ThreadPoolExecutor(1) as writer:
        shelf = _Shelf(partial, folder.name, suffix, info.size, writer)
        decoded = with_progress(decoded, video.name, info.frames or info.duration_s * info.fps or None)
        for frame in decoded:
            picked, withdrawn = picker.offer(frame)
            if picked:
                shelf.add(frame)
            if withdrawn:
                shelf.remove(withdrawn)
            shelf.write_all_but(_HELD_PIXELS if rule.count else 0)
        for withdrawn in picker.finish():
            shelf.remove(withdrawn)
        shelf.write_all_but(0)
        shelf.wait()
        _write_sheet(partial / SHEET, video, {shelf.path(pick).name: pick for pick in picker.picks})
        record |= {
            "frames_read": frame.index + 1,
            "duration_s": float(frame.time_s),
            "threshold": picker.threshold,
            "times_s": {shelf.path(pick).name: pick.time_s for pick in picker.picks},
        }
        write_json(partial / RECORD, record)
        plot_differences(picker, partial / _WAITING_PLOT)
    return _finished(video, folder, record, done_before=False)


def _read_record(path: Path) -> dict[str, Any]:
    record = read_json(path)
    check_record_version(record, _VERSION, path)
    match record:
        case {
            "times_s": dict(),
            "frames_read": int(),
            "duration_s": float(),
            "threshold": float() | int() | None,
        }:
            return record
    raise InputError(f"{path}: is damaged. Choose another --out.")


def _refuse_to_replace(folder: Path, earlier: dict[str, Any], overwrite: bool) -> None:
    """People label the frames where they lie, and not even --overwrite may cost them that work."""
    ours = {SHEET, "Thumbs.db", *earlier["times_s"]}
    if added := sorted(
        path.name for path in folder.iterdir() if path.name not in ours and path.name[0] != "."
    ):
        raise InputError(
            f"{folder}: holds files that were added since, such as {added[0]}, so it is not replaced. "
            "Choose another --out."
        )
    if not overwrite:
        raise InputError(
            f"{folder}: holds frames of another video, or picked with other settings. "
            "Choose another --out, or pass --overwrite to replace them."
        )


def _write_sheet(path: Path, video: Path, picks: dict[str, Pick]) -> None:
    rows = [
        (name, video.name, str(pick.index), f"{pick.time_s:.6f}", f"{pick.difference or 0:.3f}")
        for name, pick in picks.items()
    ]
    write_rows(path, ("file_name", "video", "frame", "time_s", "difference"), rows)


def _finished(video: Path, folder: Path, record: dict[str, Any], done_before: bool) -> KeyFrames:
    plot = folder.with_name(folder.name + PLOT_ENDING)
    if (folder / _WAITING_PLOT).exists():
        move(folder / _WAITING_PLOT, plot)
    files, times_s = [folder / name for name in record["times_s"]], list(record["times_s"].values())
    read, duration_s, threshold = record["frames_read"], record["duration_s"], record["threshold"]
    return KeyFrames(video, folder, plot, files, times_s, read, duration_s, threshold, done_before)


class _Shelf:
    """The pictures of the picks: the newest in memory, and the others on disk."""

    def __init__(self, folder: Path, video: str, suffix: str, size: Size, writer: ThreadPoolExecutor) -> None:
        self._writer = writer
        self._writing: Future[None] | None = None
        self._folder, self._video, self._suffix = folder, video, suffix
        self._pixels_each = size.height * size.width
        self._held: dict[int, DecodedFrame | SequenceFrame] = {}

    def path(self, frame: DecodedFrame | SequenceFrame | Pick) -> Path:
        return self._folder / frame_name(self._video, frame.index, frame.time_s, self._suffix)

    def add(self, frame: DecodedFrame | SequenceFrame) -> None:
        self._held[frame.index] = frame

    def remove(self, pick: Pick) -> None:
        if not self._held.pop(pick.index, None):
            self.wait()
            self.path(pick).unlink()

    def write_all_but(self, pixels: int) -> None:
        while len(self._held) * self._pixels_each > pixels:
            oldest = self._held.pop(next(iter(self._held)))
            self.wait()
            # On another thread, or the decoder would stand still meanwhile.
            if isinstance(oldest, SequenceFrame):
                self._writing = self._writer.submit(write_thermal_png, self.path(oldest), oldest.grid)
            else:
                self._writing = self._writer.submit(write_image, self.path(oldest), oldest.pixels())

    def wait(self) -> None:
        if self._writing:
            self._writing.result()
