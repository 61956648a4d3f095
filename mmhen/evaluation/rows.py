"""The rows of a comparison: what each is called, and which runs are seeds of one experiment."""

import os
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

from mmhen.errors import InputError
from mmhen.jobs.run import Run, is_run

Source = Path | str
Rows = Mapping[str, Source | Sequence[Source]] | Sequence[Source]

_SAY_NOTHING = {"predictions", "results", "labels", "best", "last"}


def name_rows(rows: Rows) -> dict[str, list[Path]]:
    """Each row's sources, one a seed.

    In a list, `NAME=PATH` names a row, and runs without a name are merged if they differ only in their seed.
    """
    given: list[tuple[str | None, Path]]
    if isinstance(rows, Mapping):
        listed = {name: [paths] if isinstance(paths, str | Path) else paths for name, paths in rows.items()}
        given = [(name, Path(path)) for name, paths in listed.items() for path in paths]
    else:
        given = [_parse(str(argument)) for argument in rows]
    if not given:
        raise InputError("There is nothing to compare. Give run folders or results.")
    if missing := [path for _, path in given if not path.exists()]:
        raise InputError(*(f"{path}: does not exist. Give a run folder or results." for path in missing))

    merged: dict[Hashable, list[Path]] = {}
    for place, (name, path) in enumerate(given):
        key: Hashable = name or place
        if not name and is_run(path) and _seed(path) not in map(_seed, merged.get(_settings(path), [])):
            key = _settings(path)
        merged.setdefault(key, []).append(path)
    for key, paths in merged.items():
        _refuse_unlike(key, paths)
    choices = [[key] if isinstance(key, str) else _possible_names(paths) for key, paths in merged.items()]
    return dict(zip(_distinct(choices), merged.values(), strict=True))


def row_named(name: str | None, rows: Mapping[str, list[Path]], option: str) -> str:
    """The row that has this name or path. Without one, the first."""
    if name is None or name in rows:
        return name or next(iter(rows))
    for row, paths in rows.items():
        if Path(name).resolve() in map(Path.resolve, paths):
            return row
    raise InputError(f'{option} "{name}": is no row. The rows are: {", ".join(rows)}.')


def _parse(argument: str) -> tuple[str | None, Path]:
    """Both a name and a path may hold an equals sign, so the cut is where a path that exists begins."""
    if not os.path.exists(argument):  # noqa: PTH110 (Path.exists raises on a name that is no valid path)
        cuts = [place for place, character in enumerate(argument) if character == "="]
        for cut in cuts:
            path = Path(argument[cut + 1 :]).expanduser()
            if argument[cut + 1 :] and (path.exists() or cut == cuts[-1]):
                return argument[:cut].strip() or None, path
    return None, Path(argument)


def _seed(path: Path) -> object:
    return Run(path).info.get("seed") if is_run(path) else path.resolve()


def _settings(path: Path) -> tuple[object, ...]:
    """All that decides a run's training, but for its seed. Nothing is known of other sources."""
    if not is_run(path):
        return ()
    info = Run(path).info
    return *map(info.get, ("name", "data_digest", "config_digest")), info.get("weights", {}).get("source")


def _refuse_unlike(name: Hashable, paths: Sequence[Path]) -> None:
    listed = ", ".join(map(str, paths))
    if len(set(map(_settings, paths))) > 1:
        raise InputError(f'Row "{name}": {listed} differ in more than their seed. Give each its own name.')
    if len(set(map(_seed, paths))) < len(paths):
        raise InputError(f'Row "{name}": {listed} repeat one seed. Give each seed once.')


def _possible_names(paths: Sequence[Path]) -> list[str]:
    """Shortest first."""
    path = paths[0].resolve()
    short = path.name if path.is_dir() else path.stem
    if len(paths) > 1:
        short = Run(path).info["name"]
    elif short in _SAY_NOTHING:
        short = path.parent.name or short
    return [
        short,
        *([path.name] if len(paths) == 1 and short == path.stem else []),
        *("/".join(path.parts[-depth:]) for depth in range(2, len(path.parts))),
    ]


def _distinct(choices: list[list[str]]) -> list[str]:
    while True:
        uses = Counter(names[0] for names in choices)
        clashing = [names for names in choices if uses[names[0]] > 1]
        if not clashing:
            return [names[0] for names in choices]
        if all(len(names) == 1 for names in clashing):
            raise InputError(f"{clashing[0][0]}: is given twice. Give it once, or name each row: NAME=PATH.")
        choices = [names[1:] if uses[names[0]] > 1 and len(names) > 1 else names for names in choices]
