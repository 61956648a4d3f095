"""An analysis beside a person's scoring in BORIS."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import get_args

import numpy as np

from mmhen.behaviour.saved import read_analysis
from mmhen.errors import InputError
from mmhen.io.boris.project import read_boris
from mmhen.io.digest import file_digest
from mmhen.io.files import write_json
from mmhen.io.partials import atomic_folder, refuse_foreign_folder
from mmhen.structures.spans import intersect_spans
from mmhen.validation.agreement import Timeline, measure_agreement
from mmhen.validation.pairs import Pair, listed, named, pair_behaviours, pair_observations
from mmhen.validation.report import POOLED, AgreementReport, AgreementRow
from mmhen.validation.scope import Overlay, Scope, Scored, Span, lay_over, merge_focal

VERSION = 1
_MARKER = "agreement.json"


def agree(
    analysis: str | Path,
    boris_file: str | Path,
    out: str | Path | None = None,
    *,
    behaviours: Mapping[str, str] | None = None,
    observations: Mapping[str, str | None] | None = None,
    scored: Scored | None = None,
    tracks: Sequence[int | str] = (),
    span: Span | None = None,
    since_s: float | None = None,
    until_s: float | None = None,
    offset_s: float | None = None,
    unseen: Sequence[str] = (),
    overwrite: bool = False,
) -> AgreementReport:
    """Compare a folder of `mmhen analyze` with a BORIS project or export, on the time that both observed.

    `behaviours` maps the person's codes to ours, and `observations` chooses observations, each with its
    recording or None. `scored` says whether the person scored "every" bird, whether "any" bird showed the
    behaviour, or "focal" birds, whose `tracks` may be given. `span`, `since_s` and `until_s` say what part
    they scored, on BORIS's clock, and `unseen` names their codes for time out of sight. `offset_s` is added
    to their times. The files go to `out`, by default `agreement` in the analysis folder.
    """
    analysis, boris_file = Path(analysis), Path(boris_file)
    out = analysis / "agreement" if out is None else Path(out)
    _check_options(scored, span, since_s, until_s, offset_s)
    analysed = read_analysis(analysis)
    refuse_foreign_folder(out, overwrite, _MARKER, (analysis, boris_file))
    scoring = read_boris(boris_file)
    pairs = pair_observations(scoring, analysed.recordings, observations or {}, aligned=offset_s is not None)
    pairs, notes = _usable(pairs, chosen=bool(observations), aligned=offset_s is not None)
    states = list(dict.fromkeys(code for own in scoring for code in own.states))
    unseen = [named(code, states, "a state event of the BORIS file") for code in unseen]
    settings, candidates = analysed.settings, [code for code in states if code not in unseen]
    nameless = bool(settings.get("fps")) and not (settings.get("classes") or settings.get("behaviours"))
    codes = pair_behaviours(candidates, analysed.behaviours, behaviours or {}, nameless)
    scope = Scope(scored, list(map(str, tracks)), span, since_s, until_s, offset_s or 0.0, unseen)
    if tracks and len({pair.recording.name for pair in pairs}) > 1:
        raise InputError("--track: each recording has its own track ids. Choose one with --observation.")
    if unknown := sorted(set(scope.tracks) - set(pairs[0].recording.bouts["track_id"])):
        notes.append(f"The analysis has no bout on the tracks {listed(unknown)}.")

    overlays: list[Overlay] = []
    problems: list[str] = []
    for pair in merge_focal(pairs):
        try:
            found = lay_over(pair, codes, scope)
        except InputError as error:
            problems += error.problems
            continue
        overlays += found
        names = f'Observation "{pair.observation.name}" and the recording "{pair.recording.name}"'
        if not found:
            notes.append(f"{names} have no observed time in common.")
        elif not pair.by_video and offset_s is None:
            notes.append(f"{names} share no video, and are taken to start together. If not, give --offset.")
    if problems or not overlays:
        raise InputError(*problems or [f"{notes[-1]} Check --offset, and --from and --to of both commands."])
    used = {pair.observation.name for pair in pairs}
    if not observations and (others := [own.name for own in scoring if own.name not in used]):
        notes.append(f"Observations not compared: {listed(others)}.")
    if others := [name for name in analysed.behaviours if name not in codes]:
        notes.append(f"Not found in the BORIS file: {listed(others)}. Pair them with --behaviour.")

    rows = [AgreementRow(own, measure_agreement(own.timeline, own.share_of_flock)) for own in overlays]
    rows += _pooled(overlays, notes)
    report = AgreementReport(out, boris_file.name, rows, codes, scope, notes, settings)
    with atomic_folder(out, overwrite, _MARKER, (analysis, boris_file)) as folder:
        report.write(folder)
        sources = {"bouts.csv": analysis / "bouts.csv", boris_file.name: boris_file}
        write_json(
            folder / _MARKER,
            {
                "version": VERSION,
                "sha256": {name: file_digest(path) for name, path in sources.items()},
                "analysis_settings": settings,
                "behaviours": codes,
                "settings": asdict(scope),
                "notes": notes,
            },
            indent=2,
        )
    return report


def _check_options(
    scored: str | None, span: str | None, since_s: float | None, until_s: float | None, offset_s: float | None
) -> None:
    for option, choice, choices in ("--scored", scored, get_args(Scored)), ("--span", span, get_args(Span)):
        if choice is not None and choice not in choices:
            raise InputError(f"{option} {choice}: expected one of {', '.join(choices)}.")
    for option, seconds in ("--from", since_s), ("--to", until_s), ("--offset", offset_s):
        if seconds is not None and not math.isfinite(seconds):
            raise InputError(f"{option} {seconds}: expected a number of seconds.")
    if until_s is not None and until_s <= (since_s or 0):
        raise InputError(f"--to {until_s:g}: must be later than --from.")


def _usable(pairs: list[Pair], chosen: bool, aligned: bool) -> tuple[list[Pair], list[str]]:
    """An observation without events may only have been created, so it counts only when it is asked for."""
    usable, reasons = [], []
    for pair in pairs:
        own = pair.observation
        if own.unusable:
            reasons.append(f'Observation "{own.name}" {own.unusable}, so it is left out.')
        elif own.on_clock and not aligned:
            reasons.append(
                f'Observation "{own.name}" is timed by the clock, so it is left out. Give --offset: minus '
                "the recording's start on that clock, such as -21600 for 06:00."
            )
        elif own.events or chosen:
            usable.append(pair)
            reasons += [f'Observation "{own.name}" {own.caution}.'] if own.caution else []
        else:
            reasons.append(
                f'Observation "{own.name}" has no events. If it was scored, name it with --observation.'
            )
    if not usable:
        raise InputError(*reasons)
    return usable, list(dict.fromkeys(reasons))


def _pooled(overlays: list[Overlay], notes: list[str]) -> list[AgreementRow]:
    """A row a behaviour for all observations together, where they are alike and no time would count twice."""
    rows = []
    for behaviour in dict.fromkeys(own.behaviour for own in overlays):
        parts = [own for own in overlays if own.behaviour == behaviour]
        if len(parts) < 2:
            continue
        timeline = Timeline.joined([own.timeline for own in parts])
        once_s = sum(
            np.diff(
                intersect_spans(
                    np.concatenate([own.timeline.spans for own in parts if own.recording == name])
                )
            ).sum()
            for name in dict.fromkeys(own.recording for own in parts)
        )
        if once_s < 0.99 * timeline.durations_s.sum():
            notes.append("Some observations cover the same footage, so there is no figure for all together.")
            return []
        if len({(own.scored, own.share_of_flock) for own in parts}) > 1:
            notes.append(
                "The observations score different sets of birds, so there is no figure for all together."
            )
            return []
        whole = Overlay(POOLED, "", behaviour, parts[0].scored, timeline, parts[0].share_of_flock)
        rows.append(AgreementRow(whole, measure_agreement(timeline, whole.share_of_flock), pooled=True))
    return rows
