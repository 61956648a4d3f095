"""`mmhen predict`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from mmhen.engine.detector import TorchDetector, load_detector
from mmhen.errors import InputError
from mmhen.imaging.draw import draw_instances
from mmhen.io.files import atomic_folder, refuse_foreign_folder
from mmhen.io.image import read_image, write_image
from mmhen.io.labels import Format, write_labels
from mmhen.io.media import find_media
from mmhen.io.results import ResultEntry, write_results
from mmhen.io.video import VideoWriter, is_video, read_video, video_info
from mmhen.progress import notice, track
from mmhen.structures import Frame, Instances, LabelledImage, LabelSet

RESULTS, OVERLAYS, LABELS = "results.json", "overlays", "labels"
LABEL_TOOLS = {"labelme": "", "via": "via_project.json"}


@dataclass
class Prediction:
    """What `predict` did."""

    folder: Path
    threshold: float
    frames: int = 0
    birds: int = 0
    unreadable: list[str] = field(default_factory=list)
    """A line for each file that was passed over."""
    labels: Path | None = None


def predict(
    model: Path | str,
    inputs: Sequence[Path | str],
    out: Path | str,
    *,
    threshold: float | None = None,
    overlays: bool = True,
    to: str | None = None,
    config: Path | str | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> Prediction:
    """Find the birds in images, folders and videos, and write `results.json` and overlays to `out`.

    `threshold` defaults to the model's own. `to` ("labelme" or "via") also writes label files to correct.
    An unreadable file does not stop the others: the result lists it.
    """
    out, sources = Path(out), (Path(model), *map(Path, inputs))
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--threshold {threshold:g}: is not a score. Give a number above 0, up to 1.")
    if (out / LABELS).exists():
        raise InputError(f"{out}: holds label files, which are never replaced. Choose another --out.")
    refuse_foreign_folder(out, overwrite, RESULTS, sources)
    # An earlier output may lie inside an input folder.
    files = {name: path for name, path in find_media(sources[1:]).items() if not _is_our_output(path)}
    _check_label_tool(to, files)
    detector = load_detector(Path(model), device, Path(config) if config else None)
    done = Prediction(out, threshold or detector.threshold)

    with atomic_folder(out, overwrite, RESULTS, sources) as folder:
        job = _Job(detector, done, folder / OVERLAYS if overlays else None, [] if to else None)
        write_results(folder / RESULTS, job.entries(files), detector.classes)
        if not done.frames:
            raise InputError(
                *done.unreadable or [f"{sources[1]}: holds only earlier overlays. Check the path."]
            )
    if to:
        done.labels = out / LABELS / LABEL_TOOLS[to]
        write_labels(LabelSet(detector.classes, tuple(job.labelled or ())), cast(Format, to), done.labels)
    return done


def _is_our_output(path: Path) -> bool:
    return any(folder.name == OVERLAYS and (folder.parent / RESULTS).is_file() for folder in path.parents)


def _check_label_tool(to: str | None, files: dict[str, Path]) -> None:
    if to and to not in LABEL_TOOLS:
        raise InputError(f"--to {to}: choose from {', '.join(LABEL_TOOLS)}.")
    if to and (videos := [path for path in files.values() if is_video(path)]):
        raise InputError(f"{videos[0]}: {to} opens images, not video. Pick some with mmhen frames first.")


@dataclass
class _Job:
    detector: TorchDetector
    done: Prediction
    overlays: Path | None
    labelled: list[LabelledImage] | None
    sizes_seen: set[tuple[int, ...]] = field(default_factory=set)

    def entries(self, files: dict[str, Path]) -> Iterator[ResultEntry]:
        stems = [Path(name).with_suffix("").as_posix().lower() for name in files]
        distinct = len(set(stems)) == len(stems)
        videos = {name: path for name, path in files.items() if is_video(path)}
        images = [name for name in files if name not in videos]
        for group in (track(images, "Predicting"), videos):
            for name in group:
                suffix = ".mp4" if name in videos else ".jpg"
                overlay = Path(name).with_suffix(suffix) if distinct else Path(name + suffix)
                read = self._video if name in videos else self._image
                try:
                    yield from read(name, files[name], self.overlays and self.overlays / overlay)
                except InputError as error:
                    self.done.unreadable += error.problems

    def _image(self, name: str, path: Path, overlay: Path | None) -> Iterator[ResultEntry]:
        frame = Frame(name, read_image(path))
        birds = self._detect(frame)
        if overlay:
            write_image(overlay, self._drawn(frame, birds))
        if self.labelled is not None:
            marked = replace(birds, model_labelled=np.ones(len(birds), dtype=bool))
            self.labelled.append(LabelledImage(name, marked, path))
        yield ResultEntry(name, birds)

    def _video(self, name: str, path: Path, overlay: Path | None) -> Iterator[ResultEntry]:
        info = video_info(path)
        with VideoWriter(overlay, info.size) if overlay else nullcontext() as writer:
            for frame in track(read_video(path), name, info.frames):
                birds = self._detect(frame)
                if writer:
                    writer.write(self._drawn(frame, birds), frame.time_s or 0)
                yield ResultEntry(name, birds, frame=frame.index, time_s=frame.time_s)

    def _detect(self, frame: Frame) -> Instances:
        if frame.pixels.shape not in self.sizes_seen:
            self.sizes_seen.add(frame.pixels.shape)
            self._warn_of_shrinking(frame)
        birds = self.detector.detect(frame, self.done.threshold)
        self.done.frames += 1
        self.done.birds += len(birds)
        return birds

    def _drawn(self, frame: Frame, birds: Instances) -> np.ndarray:
        return draw_instances(frame.pixels, birds, self.detector.classes, scores=True)

    def _warn_of_shrinking(self, frame: Frame) -> None:
        (height, width), trained = frame.pixels.shape[:2], self.detector.card.image_size
        if math.sqrt(height * width / math.prod(trained)) > 1.5:
            notice(
                f"{frame.name}: is {width}×{height}, and the model learnt from {trained[1]}×{trained[0]}. "
                "It is shrunk to fit. If it shows a wider view than those did, small birds will be missed."
            )
