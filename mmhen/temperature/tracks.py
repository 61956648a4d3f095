"""The quick half of `mmhen temperature`: from saved readings to each cage's times, tracks and alerts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mmhen.imaging.overlap import box_areas
from mmhen.progress import with_progress
from mmhen.temperature.cage import Timeline, timelines
from mmhen.temperature.episodes import AlertRules
from mmhen.temperature.inputs import Source
from mmhen.temperature.mates import with_mates
from mmhen.temperature.readings import Shelf, read_parts
from mmhen.tracking.tracker import BirdTracker

MISSED_S = 2.0
SAME_PLACE_IOU = 0.5
"""After a longer time out of sight, only a bird that has kept her place keeps her track."""
LONGEST_STEP_S = 300
_SIDES = ["left", "top", "right", "bottom"]
_FROM_VIEW = ["file_name", "index", "time_s", "clock", "cage", "method", "calibrated", "background_c"]


@dataclass(frozen=True)
class CageReadings:
    name: str
    views: pd.DataFrame
    """A row a frame. `index` is its number in its video."""
    birds: pd.DataFrame
    """A row a bird and frame. `frame` is a label of `views`, and `part` a place in `parts`."""
    timelines: list[Timeline]
    parts: list[Path]


def read_cages(
    sources: Mapping[str, Source], shelves: Mapping[str, Shelf], rules: AlertRules, referenced: bool
) -> Iterator[CageReadings]:
    """One camera's readings are in memory at a time. No two tracks share an id."""
    homes: dict[str, list[str]] = defaultdict(list)
    for name, source in sources.items():
        homes[source.cage or source.camera] += [name] if name in shelves else []
    tracks = 0
    for home, names in with_progress(sorted(homes.items()), "Following the cages"):
        parts = [part for shelf in dict.fromkeys(shelves[name] for name in names) for part in shelf.parts]
        if not parts:
            continue
        views, birds = read_parts(parts)
        views = _timed(views[views.file_name.isin(names)].rename(columns={"frame": "index"}), sources)
        prefix = f"{home}/" if len(homes) > 1 or sources[names[0]].cage else ""
        views["cage"] = (prefix + views.zone).where(views.zone != "", home)
        for cage, seen in views.groupby("cage"):
            seen = seen.sort_values(["timeline", "t", "file_name"], kind="stable")
            table = seen[[*_FROM_VIEW, "timeline", "t", "camera"]].rename_axis("frame").reset_index()
            table = table.merge(birds.rename(columns={"view": "frame"}), on="frame")
            ids = _tracks(seen, table)
            table["track_id"], tracks = ids + tracks, tracks + (int(ids.max()) if ids.notna().any() else 0)
            table = with_mates(table)
            yield CageReadings(str(cage), seen, table, timelines(table, rules, referenced), parts)


def _timed(views: pd.DataFrame, sources: Mapping[str, Source]) -> pd.DataFrame:
    """With `clock`, `time_s` for stills too, and the seconds `t` on a `timeline`."""
    if views.empty:
        return views.assign(timeline="", t=np.nan, camera="")
    names = views.file_name.unique()
    files = pd.DataFrame([vars(sources[name]) for name in names], index=names)
    of_file = files.reindex(views.file_name).set_axis(views.index)
    is_still, elapsed = views.time_s.isna(), pd.to_timedelta(views.time_s.fillna(0), unit="s")
    stated, named = (pd.to_datetime(of_file[column]) + elapsed for column in ("start", "named_start"))
    # A recorder's name for a video is local time. A still's own clock has the last word over its name.
    own = views.clock.where(of_file.time_s.isna())
    clock = stated.fillna(own.fillna(named).where(is_still, named.fillna(own)))
    clock_s = (clock - pd.Timestamp(0)).dt.total_seconds()
    since_first = clock_s - clock_s.groupby(of_file.camera).transform("min")
    time_s = views.time_s.fillna(of_file.time_s.astype(float)).fillna(since_first)
    timeline = of_file.camera.where(is_still, views.file_name).where(clock.isna(), "")
    return views.assign(
        clock=clock, time_s=time_s, t=clock_s.fillna(time_s), timeline=timeline, camera=of_file.camera
    )


def _tracks(views: pd.DataFrame, birds: pd.DataFrame) -> pd.Series:
    """Ids from 1 for the lone birds that have a time. `birds` is in the order of `views`."""
    lone = birds[~birds.group & birds.t.notna()]
    boxes, scores, rows_of = lone[_SIDES].to_numpy(), lone.score.to_numpy(), lone.groupby("frame").indices
    ids, tracker, none = np.zeros(len(lone), np.int64), BirdTracker(MISSED_S), np.zeros(0, int)
    for _, series in views[views.t.notna() & (views.method != "")].groupby(["timeline", "camera"]):
        tracker.reset()
        for frame, time_s in series.t.items():
            rows = rows_of.get(frame, none)
            ids[rows] = tracker.update(time_s, boxes[rows], scores[rows])

    order = np.argsort(ids, kind="stable")
    now, steps_s = boxes[order], np.diff(lone.t.to_numpy()[order], prepend=np.nan)
    before = np.roll(now, 1, axis=0)
    shared = (np.minimum(now, before)[:, 2:] - np.maximum(now, before)[:, :2]).clip(0).prod(axis=1)
    stayed = shared >= SAME_PLACE_IOU * (box_areas(now) + box_areas(before) - shared)
    holds = (np.diff(ids[order], prepend=0) == 0) & (
        (steps_s <= MISSED_S) | (stayed & (steps_s <= LONGEST_STEP_S))
    )
    ids[order] = (~holds).cumsum()
    return pd.Series(pd.factorize(ids)[0] + 1, index=lone.index, dtype="Int64").reindex(birds.index)
