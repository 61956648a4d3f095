"""From one video to its folder of key frames."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from mmhen import __version__
from mmhen.errors import InputError, option_name
from mmhen.io.boris.events import Event
from mmhen.io.digest import quick_digest
from mmhen.io.files import to_jsonable, write_json
from mmhen.io.footage import Footage
from mmhen.io.thermal.sequence import is_sequence
from mmhen.io.thermal.stills import check_no_optics
from mmhen.jobs.output_folder import OutputFolder
from mmhen.prepare.frames.folder import (
    KEY_FRAMES,
    PENDING_PLOT,
    SHEET,
    VERSION,
    FramesRecord,
    plot_file,
    publish_plot,
    read_frames_record,
    write_sheet,
)
from mmhen.prepare.frames.keyframes import KeyFrameRule
from mmhen.prepare.frames.names import RECORD
from mmhen.prepare.frames.options import FramesOptions
from mmhen.prepare.frames.plot import plot_differences
from mmhen.prepare.frames.scan import VideoScan
from mmhen.prepare.saved_work import saved_work_in
from mmhen.recordings.cages import cage_of_image
from mmhen.structures.spans import intersect_spans

_WRITTEN_BY = {"mmhen": __version__}


@dataclass(frozen=True)
class KeyFrames:
    """The key frames of one video."""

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
    cage: str | None = None
    """`prepare` keeps the frames of one cage in one split."""


def pick_key_frames(
    video: Path, path: Path, cage: str | None, options: FramesOptions, bouts: Sequence[Event] = ()
) -> KeyFrames:
    """Write the video's key frames to the folder `path`, unless it holds them already.

    If there are `bouts`, the frames lie within them.
    """
    if not is_sequence(video):
        check_no_optics(video, options.thermal)
    footage = Footage(video, options.thermal)
    info = footage.info  # An unreadable video is refused before its folder is touched.
    source = quick_digest(video)
    edges_s = tuple(intersect_spans([(bout.start_s, bout.end_s) for bout in bouts]).ravel().tolist())
    rule = KeyFrameRule(options.threshold, options.count, options.min_interval_s, options.exclude, edges_s)
    suffix = ".png" if is_sequence(video) else f".{options.image_format}"
    optics = {name: getattr(options.thermal, name) for name in options.thermal.optics}
    settings = to_jsonable(asdict(rule) | {"suffix": suffix} | optics | info.adjustments)
    if not bouts:
        del settings["edges_s"]

    with OutputFolder(path, KEY_FRAMES, resume=True, overwrite=options.overwrite, inputs=[video]) as folder:
        record = read_frames_record(path)
        if record and (record.source, record.settings) == (source, settings):
            publish_plot(folder)
            # This lets an interrupted run with `overwrite` continue after the videos that it finished.
            is_complete = folder.result == _WRITTEN_BY and plot_file(path).path.is_file()
            if is_complete or not options.overwrite:
                return _key_frames(video, path, _with_cage(record, cage, folder), done_before=True)
        _check_replaceable(folder)
        with saved_work_in(folder, [source, settings, path.name]) as work:
            scan = VideoScan(footage, rule, path.name, suffix, work)
            record = _write_results(scan, video, source, settings, cage, bouts)
        folder.publish(_WRITTEN_BY, source=scan.results, label_folders=[path.parent])
        publish_plot(folder)
    return _key_frames(video, path, record, done_before=False)


def _with_cage(record: FramesRecord, cage: str | None, folder: OutputFolder) -> FramesRecord:
    """Frames that are done, and perhaps labelled, can still be told their cage."""
    if not cage or cage == (record.cage or cage_of_image("", folder.path.name)):
        return msgspec.structs.replace(record, cage=record.cage or cage)
    record = msgspec.structs.replace(record, version=VERSION, cage=cage)
    with folder.updating() as new:
        write_json(new / RECORD, msgspec.to_builtins(record))
    return record


def _check_replaceable(folder: OutputFolder) -> None:
    if not folder.overwrite and any((folder.path / name).exists() for name in folder.manifest.files):
        cause = (
            "contains frames of another video, or frames that were picked with other settings. Choose "
            f"another folder, or pass {option_name('overwrite', True)} to replace them."
        )
        raise InputError(cause, code="exists", path=folder.path, option="overwrite")
    plot_file(folder.path).check()


def _write_results(
    scan: VideoScan,
    video: Path,
    source: str,
    settings: dict[str, Any],
    cage: str | None,
    bouts: Sequence[Event],
) -> FramesRecord:
    picks = scan.run()
    record = FramesRecord(
        version=VERSION,
        source=source,
        settings=settings,
        frames_read=scan.frames_read,
        duration_s=scan.last_time_s,
        threshold=scan.picker.threshold,
        times_s={name: pick.time_s for name, pick in picks.items()},
        cage=cage,
    )
    write_sheet(scan.results / SHEET, video, picks, bouts)
    write_json(scan.results / RECORD, msgspec.to_builtins(record))
    plot_differences(scan.picker, scan.results / PENDING_PLOT)
    return record


def _key_frames(video: Path, folder: Path, record: FramesRecord, done_before: bool) -> KeyFrames:
    return KeyFrames(
        video=video,
        folder=folder,
        plot=plot_file(folder).path,
        files=[folder / name for name in record.times_s],
        times_s=list(record.times_s.values()),
        frames_read=record.frames_read,
        duration_s=record.duration_s,
        threshold=record.threshold,
        done_before=done_before,
        cage=record.cage,
    )
