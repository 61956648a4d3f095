"""`mmhen predict`."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from mmhen.errors import InputError
from mmhen.imaging.draw import draw_instances
from mmhen.imaging.exclusion import within
from mmhen.imaging.zones import outside_zones
from mmhen.io.files import atomic_folder, refuse_foreign_folder
from mmhen.io.image import is_image, write_image
from mmhen.io.labels import Format, write_labels
from mmhen.io.media import find_media, is_footage
from mmhen.io.results import ResultEntry, write_results
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import footage_pictures, read_picture
from mmhen.io.video_writer import VideoWriter
from mmhen.progress import notice, track
from mmhen.runtime.model import Model, in_order
from mmhen.runtime.scale import ScaleWatch
from mmhen.runtime.tiled import TiledModel
from mmhen.structures import Frame, Instances, LabelledImage, LabelSet
from mmhen.workflows.models import in_tiles, load_model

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
    model: Path | str | Model,
    inputs: Sequence[Path | str],
    out: Path | str,
    *,
    threshold: float | None = None,
    tile: bool = False,
    scale: float | None = None,
    overlays: bool = True,
    to: str | None = None,
    config: Path | str | None = None,
    thermal: ThermalOptions | None = None,
    overwrite: bool = False,
    device: str | None = None,
    runtime: str | None = None,
) -> Prediction:
    """Find the birds in images, folders and videos, and write `results.json` and overlays to `out`.

    `threshold` defaults to the model's own. `tile` runs each frame in tiles, after scaling it by `scale`.
    `to` ("labelme" or "via") also writes label files to correct. An unreadable file does not stop the
    others: the result lists it. `thermal` gives the scale of files that hold temperatures, and the
    zones to keep out of the masks.
    """
    out, paths = Path(out), tuple(map(Path, inputs))
    sources = paths if isinstance(model, Model) else (Path(model), *paths)
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"--threshold {threshold:g}: is not a score. Give a number above 0, up to 1.")
    if (out / LABELS).exists():
        raise InputError(f"{out}: holds label files, which are never replaced. Choose another --out.")
    refuse_foreign_folder(out, overwrite, RESULTS, sources)
    # An earlier output may lie inside an input folder.
    files = {name: path for name, path in find_media(paths, thermal=True).items() if not _is_our_output(path)}
    if not files:
        raise InputError(f"{paths[0]}: holds only overlays that mmhen drew. Give the footage itself.")
    _check_label_tool(to, files)
    if not isinstance(model, Model):
        model = load_model(model, device=device, config=config, runtime=runtime, parallel=True)
    detector = in_tiles(model, tile, scale)
    done = Prediction(out, threshold or detector.threshold)

    with atomic_folder(out, overwrite, RESULTS, sources) as folder:
        job = _Job(
            detector,
            files,
            done,
            folder / OVERLAYS if overlays else None,
            [] if to else None,
            thermal or ThermalOptions(),
        )
        write_results(folder / RESULTS, job.entries(), detector.classes)
        if not done.frames:
            raise InputError(*done.unreadable)
    if to:
        done.labels = out / LABELS / LABEL_TOOLS[to]
        labels = LabelSet(detector.classes, tuple(job.labelled or ()))
        for remark in write_labels(labels, cast(Format, to), done.labels):
            notice(f"{remark.place}: {remark.reason}")
    return done


def _is_our_output(path: Path) -> bool:
    return any(folder.name == OVERLAYS and (folder.parent / RESULTS).is_file() for folder in path.parents)


def _check_label_tool(to: str | None, files: dict[str, Path]) -> None:
    if to and to not in LABEL_TOOLS:
        raise InputError(f"--to {to}: choose from {', '.join(LABEL_TOOLS)}.")
    if to and (videos := [path for path in files.values() if not is_image(path)]):
        raise InputError(f"{videos[0]}: {to} opens only images. Make some with mmhen frames first.")


@dataclass
class _Job:
    """Reading, finding and drawing run on the model's threads, while this one decodes video and writes."""

    detector: Model | TiledModel
    files: dict[str, Path]
    done: Prediction
    overlays: Path | None
    labelled: list[LabelledImage] | None
    thermal: ThermalOptions

    def __post_init__(self) -> None:
        stems = {Path(name).with_suffix("").as_posix().lower() for name in self.files}
        self._stems_differ = len(stems) == len(self.files)

    def entries(self) -> Iterator[ResultEntry]:
        watch = ScaleWatch(self.detector.card, getattr(self.detector, "scale", None))
        for entry in self._entries():
            self.done.frames += 1
            self.done.birds += len(entry.instances)
            watch.see(entry.file_name, entry.instances)
            yield entry
        watch.finish()

    def _entries(self) -> Iterator[ResultEntry]:
        images = [name for name, path in self.files.items() if not is_footage(path)]
        outcomes = zip(images, in_order(self._image, images, self.detector.workers), strict=True)
        for name, birds in track(outcomes, "Predicting", len(images)):
            if isinstance(birds, InputError):
                self.done.unreadable += birds.problems
                continue
            if self.labelled is not None:
                marked = replace(birds, model_labelled=np.ones(len(birds), dtype=bool))
                self.labelled.append(LabelledImage(name, marked, self.files[name]))
            yield ResultEntry(name, birds)
        for name in [name for name, path in self.files.items() if is_footage(path)]:
            try:
                yield from self._video(name)
            except InputError as error:
                self.done.unreadable += error.problems

    def _image(self, name: str) -> Instances | InputError:
        try:
            pixels = read_picture(self.files[name], self.thermal, self.detector.card.grey_range)
            _, birds, drawn = self._frame(Frame(name, pixels))
        except InputError as error:
            return error
        if drawn is not None:
            write_image(self._overlay(name, ".jpg"), drawn)
        return birds

    def _video(self, name: str) -> Iterator[ResultEntry]:
        info, frames = footage_pictures(self.files[name], self.thermal, self.detector.card.grey_range)
        with (
            VideoWriter(self._overlay(name, ".mp4"), info.size) if self.overlays else nullcontext() as writer
        ):
            found = in_order(self._frame, frames, self.detector.workers)
            for frame, birds, drawn in track(found, name, info.frames):
                if writer and drawn is not None:
                    writer.write(drawn, frame.time_s or 0)
                yield ResultEntry(name, birds, frame=frame.index, time_s=frame.time_s)

    def _frame(self, frame: Frame) -> tuple[Frame, Instances, np.ndarray | None]:
        birds = self.detector.detect(frame, self.done.threshold)
        if self.thermal.exclude:
            birds = within(birds, outside_zones(self.thermal.exclude, birds.size, frame.name))
        drawn = (
            draw_instances(frame.pixels, birds, self.detector.classes, scores=True) if self.overlays else None
        )
        return frame, birds, drawn

    def _overlay(self, name: str, suffix: str) -> Path:
        return cast(Path, self.overlays) / (
            Path(name).with_suffix(suffix) if self._stems_differ else name + suffix
        )
