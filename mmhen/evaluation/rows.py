"""The rows of a comparison: what each is called, and which runs are seeds of one experiment."""

import os
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

from mmhen.errors import InputError, Problem
from mmhen.evaluation.options import Rows
from mmhen.io.model.exported import is_exported
from mmhen.jobs.run import Run, is_run
from mmhen.options import as_paths

_GENERIC_NAMES = {"predictions", "results", "labels", "best", "last"}


def is_model(path: Path) -> bool:
    """Whether it is a run, a checkpoint or an exported model, and not results."""
    return is_run(path) or path.suffix == ".pth" or is_exported(path)


def name_rows(rows: Rows) -> dict[str, list[Path]]:
    """Each row's sources, one for each seed.

    In a list, `NAME=PATH` names a row, and runs without a name are merged if they differ only in their seed.
    """
    given: list[tuple[str | None, Path]]
    if isinstance(rows, Mapping):
        given = [(name, path) for name, paths in rows.items() for path in as_paths(paths)]
    elif isinstance(rows, str | Path):
        given = [_parse_row(str(rows))]
    else:
        given = [_parse_row(str(argument)) for argument in rows]
    given = [(name, path) for name, pattern in given for path in as_paths(pattern)]
    if not given:
        raise InputError(
            "there is nothing to compare. Give run folders or results.", code="empty", option="rows"
        )
    if missing := [path for _, path in given if not path.exists()]:
        cause = "does not exist. Give a run folder or results."
        raise InputError(*(Problem(cause, code="not_found", path=path) for path in missing))

    merged: dict[Hashable, list[Path]] = {}
    for position, (name, path) in enumerate(given):
        key: Hashable = name or position
        if not name and is_run(path) and _seed(path) not in map(_seed, merged.get(_settings(path), [])):
            key = _settings(path)
        merged.setdefault(key, []).append(path)
    for key, paths in merged.items():
        _check_seeds(key, paths)
    choices = [[key] if isinstance(key, str) else _possible_names(paths) for key, paths in merged.items()]
    return dict(zip(_unique_names(choices), merged.values(), strict=True))


def find_row(name: str | None, rows: Mapping[str, list[Path]], option: str) -> str:
    """The row that has this name or path. Without one, the first."""
    if name is None or name in rows:
        return name or next(iter(rows))
    for row, paths in rows.items():
        if Path(name).resolve() in map(Path.resolve, paths):
            return row
    cause = f"is not a row. The rows are: {', '.join(rows)}."
    raise InputError(cause, code="unknown_name", option=option, value=name)


def _parse_row(argument: str) -> tuple[str | None, Path]:
    """Both a name and a path may hold an equals sign, so the cut is where a path that exists begins."""
    if not os.path.exists(as_paths(argument)[0]):  # noqa: PTH110 (Path.exists raises on an invalid name)
        cuts = [position for position, character in enumerate(argument) if character == "="]
        for cut in cuts:
            path = Path(argument[cut + 1 :]).expanduser()
            if argument[cut + 1 :] and (path.exists() or cut == cuts[-1]):
                return argument[:cut].strip() or None, path
    return None, Path(argument)


def _seed(path: Path) -> object:
    return Run(path).info.get("seed") if is_run(path) else path.resolve()


def _settings(path: Path) -> tuple[object, ...]:
    """A run's config, data and starting weights. It is empty for other sources."""
    if not is_run(path):
        return ()
    info = Run(path).info
    return *map(info.get, ("name", "data_digest", "config_digest")), info.get("weights", {}).get("source")


def _check_seeds(name: Hashable, paths: Sequence[Path]) -> None:
    listed = ", ".join(map(str, paths))
    if len(set(map(_settings, paths))) > 1:
        cause = f"{listed} differ in more than their seed. Give each its own name."
        raise InputError(cause, code="mismatch", where=f'Row "{name}"')
    if len(set(map(_seed, paths))) < len(paths):
        cause = f"{listed} have the same seed. Give each seed only once."
        raise InputError(cause, code="conflict", where=f'Row "{name}"')


def _possible_names(paths: Sequence[Path]) -> list[str]:
    """Shortest first."""
    path = paths[0].resolve()
    short = path.name if path.is_dir() else path.stem
    if len(paths) > 1:
        short = Run(path).info["name"]
    elif short in _GENERIC_NAMES:
        short = path.parent.name or short
    return [
        short,
        *([path.name] if len(paths) == 1 and short == path.stem else []),
        *("/".join(path.parts[-depth:]) for depth in range(2, len(path.parts))),
    ]


def _unique_names(choices: list[list[str]]) -> list[str]:
    while True:
        uses = Counter(names[0] for names in choices)
        clashing = [names for names in choices if uses[names[0]] > 1]
        if not clashing:
            return [names[0] for names in choices]
        if all(len(names) == 1 for names in clashing):
            cause = "is given twice. Give it once, or name each row: NAME=PATH."
            raise InputError(cause, code="conflict", where=clashing[0][0])
        choices = [names[1:] if uses[names[0]] > 1 and len(names) > 1 else names for names in choices]
