"""Reads back the bouts and the observed time of a folder that `mmhen analyze` wrote."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmhen.behaviour.folder import AnalysisFolder, is_analysis
from mmhen.errors import InputError
from mmhen.io.tables import unescape_formula
from mmhen.structures.recording import LONGEST_S

_TIMES = ["start_s", "end_s"]


class SavedClip(NamedTuple):
    path: str
    offset_s: float
    """From the start of the recording."""
    length_s: float
    """The video's, or NaN."""
    is_video: bool
    """Otherwise it is a file of detections."""


@dataclass(frozen=True)
class SavedRecording:
    name: str
    birds: int
    clips: list[SavedClip]
    observed: np.ndarray
    """A row a stretch: start and end."""
    bouts: pd.DataFrame
    """behaviour, track_id, start_s, end_s."""


@dataclass(frozen=True)
class SavedAnalysis:
    behaviours: list[str]
    settings: dict[str, Any]
    recordings: list[SavedRecording]


def read_analysis(folder: Path) -> SavedAnalysis:
    if not is_analysis(folder):
        raise InputError(
            f"{folder}: is not an analysis. Give the folder that mmhen analyze wrote, then the BORIS file."
        )
    summary = AnalysisFolder(folder).summary()
    bouts = _table(folder / "bouts.csv", ["recording", "behaviour", "track_id"])
    observed = _table(folder / "observed.csv", ["recording"])
    recordings = [
        SavedRecording(
            entry["name"],
            entry["birds"],
            list(map(_clip, entry["clips"])),
            observed.loc[observed["recording"] == entry["name"], _TIMES].to_numpy(),
            bouts[bouts["recording"] == entry["name"]],
        )
        for entry in summary["recordings"]
    ]
    return SavedAnalysis(summary["behaviours"], summary["settings"], recordings)


def _clip(entry: dict[str, Any]) -> SavedClip:
    path = entry["video"] or entry["path"]
    # Detections end at their last row, which says nothing of the length of their video.
    length_s = entry["length_s"] if entry["video"] == entry["path"] else math.nan
    return SavedClip(path, entry["offset_s"], length_s, bool(entry["video"]))


def _table(path: Path, texts: list[str]) -> pd.DataFrame:
    kinds = dict.fromkeys(texts, "str") | dict.fromkeys(_TIMES, "float64")
    try:
        table = pd.read_csv(path, usecols=list(kinds), dtype=kinds, keep_default_na=False)
        if not (table["start_s"].ge(0) & table["end_s"].between(table["start_s"], LONGEST_S)).all():
            raise ValueError("a row has an impossible time")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: is not as mmhen analyze wrote it ({error}). Analyse again.") from error
    return table.assign(**{column: table[column].map(unescape_formula) for column in texts})
