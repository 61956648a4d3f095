"""The tables, pictures and report of `mmhen temperature`."""

import math
import pickle
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhen.errors import InputError
from mmhen.io.image import write_image
from mmhen.io.tables import write_csv
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import pictures_at
from mmhen.progress import notice
from mmhen.structures import Size
from mmhen.temperature.episodes import AlertRules, Episode
from mmhen.temperature.inputs import Source
from mmhen.temperature.readings import read_outlines
from mmhen.temperature.report.figures import draw_readings
from mmhen.temperature.report.page import TemperaturePage
from mmhen.temperature.tracks import CageReadings

TEMPERATURES, ALERTS, FRAMES, CURVES, REPORT = (
    "temperatures.csv",
    "alerts.csv",
    "frames.csv",
    "curves.csv",
    "report.html",
)
FIGURES, PICTURES = "figures", "pictures"
SAMPLES = 12
"""So many frames are shown with what was measured in them, and at least one for each cage."""

_PLACE = ["file_name", "frame", "time_s", "clock", "cage"]
BIRD_COLUMNS = [
    *_PLACE,
    *("track_id", "category", "group", "mean_c", "max_c", "head_c", "at_least", "method", "calibrated"),
    *("median_c", "head_hidden", "partial", "mates", "head_vs_mates_c", "mean_vs_mates_c"),
    *("background_c", "head_vs_background_c", "mean_vs_background_c"),
    *("pixels", "score", "left", "top", "right", "bottom", "note"),
]
FRAME_COLUMNS = [
    *_PLACE,
    *("lone_birds", "groups", "background_c", "scale_low_c", "scale_high_c", "method", "note"),
]
ALERT_COLUMNS = [
    *("alert", "cage", "kind", "group", "track_id"),
    *("file_name", "start_s", "end_s", "duration_s", "start", "end"),
    *("value_c", "limit_c", "at_least", "method", "calibrated", "reason", "picture"),
]
CURVE_COLUMNS = ["cage", "recording", "hour", "measure", "normal_c", "limit_c"]


@dataclass
class Temperatures:
    """What `temperature` found."""

    folder: Path
    frames: int = 0
    """Those with temperatures."""
    readings: int = 0
    groups: int = 0
    estimated: bool = False
    calibrated: bool = False
    """Some frame is."""
    alerts: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    """What limits the result, such as rules that could not be applied."""
    problems: list[str] = field(default_factory=list)
    """A line for each file that gave no temperatures, or not to its end."""


class ResultWriter:
    """Takes one cage at a time, and keeps only what the small tables and the report need."""

    def __init__(
        self, done: Temperatures, sources: Mapping[str, Source], options: ThermalOptions, rules: AlertRules
    ) -> None:
        self.done, self.sources, self.options, self.rules = done, sources, options, rules
        self.page = TemperaturePage(done.folder / FIGURES, rules)
        theirs = pd.DataFrame([source.columns for source in sources.values()], index=list(sources))
        ours = {*BIRD_COLUMNS, *FRAME_COLUMNS, *ALERT_COLUMNS, *CURVE_COLUMNS}
        self._theirs = theirs.rename(columns=lambda name: f"sheet_{name}" if name in ours else name)
        self._measured: dict[str, int] = {}
        self._lost: dict[tuple[str, str], int] = {}
        self._alerts: list[dict[str, Any]] = []
        self._curves: list[pd.DataFrame] = []
        self._cages = self._samples = 0
        self._homes = len({source.cage or source.camera for source in sources.values()})

    def write(self, cages: Iterable[CageReadings], method: list[tuple[str, str]]) -> None:
        """The report goes first and comes last, so a folder with a report is finished."""
        out = self.done.folder
        for name in (REPORT, ALERTS, TEMPERATURES, FRAMES, CURVES):
            (out / name).unlink(missing_ok=True)
        for name in (FIGURES, PICTURES):
            shutil.rmtree(out / name, ignore_errors=True)
        with tempfile.TemporaryFile(dir=out) as self._frames:
            write_csv(out / TEMPERATURES, map(self._cage, cages))
            self._frames.seek(0)
            write_csv(out / FRAMES, (pickle.load(self._frames) for _ in range(self._cages)))
        curves = self._curves or [pd.DataFrame(columns=[*CURVE_COLUMNS, *self._theirs])]
        write_csv(out / CURVES, curves)
        alerts = pd.DataFrame(self._alerts, columns=ALERT_COLUMNS).astype({"track_id": "Int64"})
        alerts = alerts.assign(start=pd.to_datetime(alerts.start), end=pd.to_datetime(alerts.end))
        self.done.alerts = self._finished(alerts)
        write_csv(out / ALERTS, [self.done.alerts])

        self.done.frames = sum(self._measured.values())
        # A file with no temperatures at all is among the problems.
        lost = Counter[str]()
        for (name, why), count in self._lost.items():
            lost[why] += count * (name in self._measured)
        self.done.notes += [
            f"No temperatures in {count:,} of the frames: {why}" for why, count in (+lost).items()
        ]
        self.done.notes += self.page.notes()
        if (self.rules.above_c is not None or self.rules.below_c is not None) and not self.done.calibrated:
            self.done.problems.append(
                "--above and --below: were not applied, as colours give no absolute temperature to rely on. "
                "Calibrate with --reference or --calibrate."
            )
        self.page.write(out / REPORT, self.done.notes, self.done.problems, method)

    def _finished(self, table: pd.DataFrame) -> pd.DataFrame:
        degrees = {name: table[name].astype(float).round(2) for name in table if name.endswith("_c")}
        return table.assign(**degrees).join(self._theirs, on="file_name")

    def _cage(self, cage: CageReadings) -> pd.DataFrame:
        birds, done = cage.birds, self.done
        done.readings, done.groups = done.readings + len(birds), done.groups + int(birds.group.sum())
        done.estimated |= bool((cage.views.method == "estimated").any())
        done.calibrated |= bool(cage.views.calibrated.any())
        counts = birds.groupby("frame").group.agg(["size", "sum"]).reindex(cage.views.index, fill_value=0)
        counts = counts.astype("Int64").mask(cage.views.method == "")
        views = cage.views.assign(lone_birds=counts["size"] - counts["sum"], groups=counts["sum"])
        # A farm's frames wait on the disk until its birds are written.
        pickle.dump(
            self._finished(views.assign(frame=views["index"].astype("Int64"))[FRAME_COLUMNS]), self._frames
        )
        self._cages += 1
        self._measured |= views.file_name[views.method != ""].value_counts().to_dict()
        self._lost |= views[views.method == ""].value_counts(["file_name", "note"]).to_dict()

        wanted: dict[Path, tuple[int, bool]] = {}
        self.page.add_cage(cage.name, cage.views, birds)
        for line in cage.timelines:
            self.page.add_timeline(cage.name, line, len(cage.timelines) > 1)
            if line.curve and line.curve.judged:
                normal = line.curve.normal.dropna()
                curve = pd.DataFrame({"cage": cage.name, "recording": line.name, "hour": normal.index / 3600})
                curve["measure"] = "head_vs_background_c" if line.curve.against_background else "head_c"
                curve = curve.assign(normal_c=normal.to_numpy(), limit_c=line.curve.limit_c)
                curve = self._finished(curve.assign(file_name=line.readings.file_name.iloc[0]))
                self._curves.append(curve.drop(columns="file_name"))
            for episode in line.episodes:
                picture = None
                if episode.is_alert:
                    picture = done.folder / PICTURES / f"alert_{len(self._alerts) + 1:04}.png"
                    wanted[picture] = episode.row, not episode.kind.startswith("cage")
                    self._alerts.append(self._alert(cage.name, line.readings, episode, picture))
                self.page.add_episode(cage.name, line, episode, picture)
        wanted |= self._sample(cage)
        self._draw(cage, wanted)
        return self._finished(birds.assign(frame=birds["index"].astype("Int64"))[BIRD_COLUMNS])

    def _alert(self, cage: str, readings: pd.DataFrame, episode: Episode, picture: Path) -> dict[str, Any]:
        first, typical = readings.iloc[readings.t.searchsorted(episode.start_s)], readings.loc[episode.row]
        duration_s = episode.end_s - episode.start_s
        return vars(episode) | {
            **{"alert": len(self._alerts) + 1, "cage": cage, "file_name": first.file_name},
            **{"start_s": first.time_s, "end_s": first.time_s + duration_s, "duration_s": duration_s},
            **{"start": first.clock, "end": first.clock + pd.Timedelta(seconds=duration_s)},
            **{"method": typical.method, "calibrated": bool(typical.calibrated)},
            "picture": f"{PICTURES}/{picture.name}",
        }

    def _sample(self, cage: CageReadings) -> dict[Path, tuple[int, bool]]:
        """A frame from the middle of each of a few files, spread over the cage's record."""
        files = cage.birds.groupby("file_name", sort=False).indices
        count = min(len(files), max(1, min(SAMPLES - self._samples, SAMPLES // self._homes)))
        if any(line.birds_judged for line in cage.timelines):
            count = min(count, 2)
        rows, wanted = list(files.values()), {}
        for place in np.linspace(0, len(rows) - 1, count).round().astype(int):
            self._samples += 1
            row = int(rows[place][len(rows[place]) // 2])
            wanted[path := self.done.folder / PICTURES / f"sample_{self._samples:04}.png"] = row, False
            self.page.add_sample(cage.name, cage.birds[cage.birds.frame == cage.birds.frame[row]], path)
        return wanted

    def _draw(self, cage: CageReadings, wanted: dict[Path, tuple[int, bool]]) -> None:
        """Each path gets the frame of a reading, and that reading singled out or not."""
        paths: dict[str, dict[float, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path, (row, _) in wanted.items():
            bird = cage.birds.loc[row]
            paths[bird.file_name][0 if math.isnan(bird["index"]) else bird.time_s].append(path)
        for name, by_time in paths.items():
            for time_s, pixels in self._pixels(self.sources[name].path, sorted(by_time)):
                for path in by_time[time_s]:
                    row, singled = wanted[path]
                    birds = cage.birds[cage.birds.frame == cage.birds.frame[row]]
                    grid = Size(*cage.views.loc[birds.frame.iloc[0], ["grid_height", "grid_width"]])
                    outlines = read_outlines(cage.parts[birds.part.iloc[0]], birds.place, grid)
                    write_image(path, draw_readings(pixels, grid, birds, outlines, row if singled else None))

    def _pixels(self, path: Path, times_s: list[float]) -> Iterator[tuple[float, np.ndarray]]:
        try:
            yield from pictures_at(path, self.options, times_s)
        except InputError as error:
            notice(f"No picture from {error}")
