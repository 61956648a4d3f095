"""The tables, pictures and report of `mmhen temperature`."""

import math
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.image import write_image
from mmhen.io.tables import write_csv
from mmhen.io.thermal import ThermalOptions
from mmhen.io.thermal.pictures import pictures_at
from mmhen.jobs.output_folder import Stage
from mmhen.progress import notice
from mmhen.structures import Size
from mmhen.temperature.episodes import Episode
from mmhen.temperature.inputs import Source
from mmhen.temperature.options import AlertRules
from mmhen.temperature.readings import read_outlines
from mmhen.temperature.region_tables import region_columns
from mmhen.temperature.report.figures import draw_readings
from mmhen.temperature.report.methods import Method
from mmhen.temperature.report.page import TemperaturePage
from mmhen.temperature.tracks import CageReadings
from mmhen.temperature.unobserved import BLANK, FROZEN

TEMPERATURES = "temperatures.csv"
ALERTS = "alerts.csv"
FRAMES = "frames.csv"
CURVES = "curves.csv"
REGIONS = "regions.csv"
REPORT = "report.html"
FIGURES = "figures"
PICTURES = "pictures"
SAMPLES = 12
"""So many frames are shown with what was measured in them, and at least one for each cage."""

_PLACE = ["file_name", "frame", "time_s", "clock", "cage"]
BIRD_COLUMNS = [
    *_PLACE,
    *("track_id", "category", "group", "mean_c", "max_c", "head_c", "at_least", "method", "calibrated"),
    *("median_c", "head_hidden", "partial", "mates", "head_vs_mates_c", "mean_vs_mates_c"),
    *("background_c", "head_vs_background_c", "mean_vs_background_c"),
    *("pixels", "score", "left", "top", "right", "bottom", "note"),
    *("hottest_c", "hottest_vs_mates_c", "hottest_vs_background_c", "bar_share", "bird"),
]
REGION_COLUMNS = [
    *_PLACE,
    *("bird", "track_id", "category", "name", "kind", "mean_c", "median_c", "max_c", "at_least"),
    *("method", "calibrated", "pixels", "bar_share", "left", "top", "right", "bottom", "note"),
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
    """How many frames have temperatures."""
    readings: int = 0
    groups: int = 0
    estimated: bool = False
    calibrated: bool = False
    """Whether any frame is calibrated."""
    alerts: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    """What limits the result, such as rules that could not be applied."""
    problems: list[Problem] = field(default_factory=list)
    """One for each file that gave no temperatures, or not to its end."""
    notices: list[str] = field(default_factory=list)
    """The cautions that were printed during the work."""
    regions: int = 0
    """How many readings are of named regions and spots."""


class ResultWriter:
    """Takes one cage at a time, and keeps only what the small tables and the report need."""

    def __init__(
        self,
        done: Temperatures,
        stage: Stage,
        sources: Mapping[str, Source],
        options: ThermalOptions,
        rules: AlertRules,
        regions: Iterable[tuple[str, str]],
    ) -> None:
        """`regions` are the names and kinds of those that lie on birds, and so get columns."""
        self._bird_columns = [*BIRD_COLUMNS, *region_columns(regions)]
        self.done = done
        self.sources = sources
        self.options = options
        self.rules = rules
        self.stage = stage
        self.page = TemperaturePage(stage.path / FIGURES, rules)
        sheet = pd.DataFrame([source.columns for source in sources.values()], index=list(sources))
        own_columns = {*self._bird_columns, *FRAME_COLUMNS, *ALERT_COLUMNS, *CURVE_COLUMNS}
        self._sheet_columns = sheet.rename(
            columns=lambda name: f"sheet_{name}" if name in own_columns else name
        )
        self._measured: dict[str, int] = {}
        self._refused: dict[tuple[str, str], int] = {}
        self._alerts: list[dict[str, Any]] = []
        self._curves: list[pd.DataFrame] = []
        self._region_tables = 0
        self._cages = self._samples = 0
        self._cage_count = len({source.cage or source.camera for source in sources.values()})

    def write(self, cages: Iterable[CageReadings], method: Method, notices: list[str]) -> None:
        """Write all results to the stage, and fill in `done`.

        `notices` gains what is printed along the way.
        """
        out = self.stage.path
        with (
            tempfile.TemporaryFile(dir=self.stage.scratch) as self._frames,
            tempfile.TemporaryFile(dir=self.stage.scratch) as self._regions,
        ):
            write_csv(out / TEMPERATURES, map(self._add_cage, cages))
            self._frames.seek(0)
            write_csv(out / FRAMES, (pickle.load(self._frames) for _ in range(self._cages)))
            if self._region_tables:
                self._regions.seek(0)
                write_csv(out / REGIONS, (pickle.load(self._regions) for _ in range(self._region_tables)))
        curves = self._curves or [pd.DataFrame(columns=[*CURVE_COLUMNS, *self._sheet_columns])]
        write_csv(out / CURVES, curves)
        alerts = pd.DataFrame(self._alerts, columns=ALERT_COLUMNS).astype({"track_id": "Int64"})
        alerts = alerts.assign(start=pd.to_datetime(alerts.start), end=pd.to_datetime(alerts.end))
        self.done.alerts = self._for_output(alerts)
        write_csv(out / ALERTS, [self.done.alerts])

        self.done.frames = sum(self._measured.values())
        # A file whose scale could never be read is among the problems.
        refused = Counter[str]()
        for (name, why), count in self._refused.items():
            refused[why] += count * (name in self._measured or why in (FROZEN, BLANK))
        self.done.notes += [
            f"There are no temperatures in {count:,} of the frames: {why}"
            for why, count in (+refused).items()
        ]
        self.done.notes += self.page.notes()
        if (self.rules.above_c is not None or self.rules.below_c is not None) and not self.done.calibrated:
            cause = (
                "were not applied, because colours do not give reliable absolute temperatures. Calibrate "
                f"with {option_name('reference')} or {option_name('calibrate')}."
            )
            limits = f"{option_name('above_c')} and {option_name('below_c')}"
            self.done.problems.append(Problem(cause, code="missing_option", where=limits, option="reference"))
        self.done.notices = list(notices)
        self.page.write(out / REPORT, [*self.done.notices, *self.done.notes], self.done.problems, method)

    def _for_output(self, table: pd.DataFrame) -> pd.DataFrame:
        degrees = {name: table[name].astype(float).round(2) for name in table if name.endswith("_c")}
        shares = {name: table[name].round(3) for name in table if name == "bar_share"}
        sheet = self._sheet_columns.rename(columns=lambda name: f"sheet_{name}" if name in table else name)
        return table.assign(**degrees, **shares).join(sheet, on="file_name")

    def _add_cage(self, cage: CageReadings) -> pd.DataFrame:
        birds = cage.birds.assign(bird=cage.birds.groupby("frame").cumcount() + 1)
        self._add_regions(cage.regions, birds)
        done = self.done
        done.readings = done.readings + len(birds)
        done.groups = done.groups + int(birds.group.sum())
        done.estimated |= bool((cage.views.method == "estimated").any())
        done.calibrated |= bool(cage.views.calibrated.any())
        counts = birds.groupby("frame").group.agg(["size", "sum"]).reindex(cage.views.index, fill_value=0)
        counts = counts.astype("Int64").mask(cage.views.method == "")
        views = cage.views.assign(lone_birds=counts["size"] - counts["sum"], groups=counts["sum"])
        # The rows of frames.csv wait on the disk until temperatures.csv is written.
        pickle.dump(
            self._for_output(views.assign(frame=views["index"].astype("Int64"))[FRAME_COLUMNS]), self._frames
        )
        self._cages += 1
        self._measured |= views.file_name[views.method != ""].value_counts().to_dict()
        self._refused |= views[views.method == ""].value_counts(["file_name", "note"]).to_dict()

        pictures: dict[Path, tuple[int, bool]] = {}
        self.page.add_cage(cage.name, cage.views, birds)
        for line in cage.timelines:
            self.page.add_timeline(cage.name, line, len(cage.timelines) > 1)
            if line.curve and line.curve.judged:
                normal = line.curve.normal.dropna()
                curve = pd.DataFrame({"cage": cage.name, "recording": line.name, "hour": normal.index / 3600})
                curve["measure"] = "hottest_vs_background_c" if line.curve.against_background else "hottest_c"
                curve = curve.assign(normal_c=normal.to_numpy(), limit_c=line.curve.limit_c)
                curve = self._for_output(curve.assign(file_name=line.readings.file_name.iloc[0]))
                self._curves.append(curve.drop(columns="file_name"))
            for episode in line.episodes:
                picture = None
                if episode.is_alert:
                    picture = self.stage.path / PICTURES / f"alert_{len(self._alerts) + 1:04}.png"
                    pictures[picture] = episode.row, not episode.kind.startswith("cage")
                    self._alerts.append(self._alert_row(cage.name, line.readings, episode, picture))
                self.page.add_episode(cage.name, line, episode, picture)
        pictures |= self._choose_samples(cage)
        self._draw(cage, pictures)
        birds = birds.assign(frame=birds["index"].astype("Int64"))
        return self._for_output(birds.reindex(columns=self._bird_columns))

    def _add_regions(self, regions: pd.DataFrame, birds: pd.DataFrame) -> None:
        if regions.empty:
            return
        owners = birds[["bird", "track_id", "category"]].astype({"bird": "Int64"})
        regions = regions.drop(columns="bird").join(owners, on="row")
        self.page.add_regions(regions)
        regions = regions.assign(frame=regions["index"].astype("Int64"))
        pickle.dump(self._for_output(regions[REGION_COLUMNS]), self._regions)
        self._region_tables += 1
        self.done.regions += len(regions)

    def _alert_row(
        self, cage: str, readings: pd.DataFrame, episode: Episode, picture: Path
    ) -> dict[str, Any]:
        first = readings.iloc[readings.t.searchsorted(episode.start_s)]
        typical = readings.loc[episode.row]
        duration_s = episode.end_s - episode.start_s
        # The clocks may have changed since the start.
        last = readings.iloc[readings.t.searchsorted(episode.end_s, "right") - 1]
        end = last.clock + pd.Timedelta(seconds=episode.end_s - last.t)
        return vars(episode) | {
            **{"alert": len(self._alerts) + 1, "cage": cage, "file_name": first.file_name},
            **{"start_s": first.time_s, "end_s": first.time_s + duration_s, "duration_s": duration_s},
            **{"start": first.clock, "end": end},
            **{"method": typical.method, "calibrated": bool(typical.calibrated)},
            "picture": f"{PICTURES}/{picture.name}",
        }

    def _choose_samples(self, cage: CageReadings) -> dict[Path, tuple[int, bool]]:
        """A frame from the middle of each of a few files, spread over the cage's record."""
        files = cage.birds.groupby("file_name", sort=False).indices
        count = min(len(files), max(1, min(SAMPLES - self._samples, SAMPLES // self._cage_count)))
        if any(line.birds_judged for line in cage.timelines):
            count = min(count, 2)
        rows = list(files.values())
        pictures = {}
        for place in np.linspace(0, len(rows) - 1, count).round().astype(int):
            self._samples += 1
            row = int(rows[place][len(rows[place]) // 2])
            pictures[path := self.stage.path / PICTURES / f"sample_{self._samples:04}.png"] = row, False
            self.page.add_sample(cage.name, cage.birds[cage.birds.frame == cage.birds.frame[row]], path)
        return pictures

    def _draw(self, cage: CageReadings, pictures: dict[Path, tuple[int, bool]]) -> None:
        """Draw the frame of a reading at each path. The flag says whether that reading is highlighted."""
        paths: dict[str, dict[float, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path, (row, _) in pictures.items():
            bird = cage.birds.loc[row]
            paths[bird.file_name][0 if math.isnan(bird["index"]) else bird.time_s].append(path)
        for name, by_time in paths.items():
            for time_s, pixels in self._read_pictures(self.sources[name].path, sorted(by_time)):
                for path in by_time[time_s]:
                    row, highlighted = pictures[path]
                    birds = cage.birds[cage.birds.frame == cage.birds.frame[row]]
                    grid = Size(*cage.views.loc[birds.frame.iloc[0], ["grid_height", "grid_width"]])
                    outlines = read_outlines(cage.chunks[birds.chunk.iloc[0]], birds.place, grid)
                    regions = cage.regions[cage.regions.frame == cage.birds.frame[row]]
                    marked = row if highlighted else None
                    write_image(path, draw_readings(pixels, grid, birds, outlines, regions, marked))

    def _read_pictures(self, path: Path, times_s: list[float]) -> Iterator[tuple[float, np.ndarray]]:
        try:
            yield from pictures_at(path, self.options, times_s)
        except InputError as error:
            notice(f"No picture could be made from {error}")
