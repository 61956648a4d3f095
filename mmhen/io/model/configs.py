"""Where the configs that come with mmhen lie. Finding one needs no torch."""

from pathlib import Path

from mmhen.errors import InputError

_PACKAGE = Path(__file__).parents[2]
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(name: Path) -> Path:
    """A file, or one of the package's by `configs/lite/lite.py`, `lite/lite.py` or its bare name."""
    if name.is_file():
        return name
    parts = name.with_suffix(".py").parts if name.name else ()
    ending = parts[1:] if parts[:1] == ("configs",) else parts
    for path in sorted(CONFIGS.glob("[!_]*/*.py")):
        if ending and path.parts[-len(ending) :] == ending:
            return path
    cause = f"no such config. Give a file, or the name of one under {CONFIGS}."
    raise InputError(cause, code="not_found", path=name)
