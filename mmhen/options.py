"""Typed options. One class gives a command its Python signature, its checks, its help and its flags."""

import dataclasses
import inspect
import math
import os
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    Union,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
)

import msgspec
from msgspec import Meta

from mmhen.errors import InputError, Problem
from mmhen.wildcards import expand_home, expand_wildcards

PathLike = Path | str
Paths = Path | str | Sequence[Path | str]
"""One path or several. `as_paths` makes a list of them."""
Score = Annotated[float, Meta(gt=0, le=1, description="a score")]
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]

_TYPE_NAMES = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}
_OUTPUTS = ("out", "work_dir", "show_dir")
"""A wildcard in these options is never expanded, since it could lead to another run's results."""


def as_paths(given: Paths | None) -> list[Path]:
    """A list, in which the paths with wildcards are replaced by their matches."""
    items = [given] if isinstance(given, str | os.PathLike) else () if given is None else given
    paths = (item if isinstance(item, Path) else Path(item) for item in items)
    return [match for path in paths for match in expand_wildcards(path)]


def option(doc: str, *, default: Any = dataclasses.MISSING, kw_only: bool = True, hashed: bool = True) -> Any:
    """A field of an `Options` class. In `doc`, put the names of other options between backticks."""
    return dataclasses.field(default=default, kw_only=kw_only, hash=hashed, metadata={"doc": doc})


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(option,))
class Options:
    """A frozen dataclass whose values are checked against their types. None stands for the default.

    State limits in the type, as in `Annotated[float, Meta(gt=0, le=1)]`. Rules that involve several options
    go in `check`.
    """

    given: frozenset[str]
    """The keyword arguments that the caller gave, other than None."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, frozen=True, kw_only=True)

    def __new__(cls, *_: Any, **keywords: Any) -> Self:
        options = super().__new__(cls)
        given = frozenset(name for name, value in keywords.items() if value is not None)
        object.__setattr__(options, "given", given)
        return options

    def __post_init__(self) -> None:
        problems: list[Problem] = []
        for field in fields_of(type(self)):
            value = getattr(self, field.name)
            if value is None and field.default is not dataclasses.MISSING:
                value = field.default
            else:
                try:
                    value = _convert(_expand_one(value, field), field.type)
                except InputError as error:
                    problems += error.problems
                except msgspec.ValidationError:
                    cause = f"expected {_describe(field.type)}."
                    problems.append(Problem(cause, code="invalid_value", option=field.name, value=value))
            object.__setattr__(self, field.name, value)
        if problems := problems or list(self.check()):
            raise InputError(*problems)

    def check(self) -> Iterator[Problem]:
        """Yield what is wrong with the options together. Begin with `yield from super().check()`."""
        yield from ()


def fields_of(cls: Any) -> list[dataclasses.Field[Any]]:
    """Positional fields first, then the class's own, then those that it inherits."""
    by_name = {field.name: field for field in dataclasses.fields(cls)}
    positional = [name for name, field in by_name.items() if not field.kw_only]
    declared = [name for base in cls.__mro__ for name in inspect.get_annotations(base) if name in by_name]
    return [by_name[name] for name in dict.fromkeys(positional + declared)]


def alternatives(kind: Any) -> list[Any]:
    """The members of a union, without None and without their limits."""
    if get_origin(kind) is Annotated:
        return alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [member for part in get_args(kind) for member in alternatives(part)]
    return [] if kind is NoneType else [kind]


def item_type(kind: Any) -> Any:
    """The type of the items, if a list of any length is among the alternatives. Otherwise None."""
    for member in alternatives(kind):
        if get_origin(member) is Sequence or (get_origin(member) is tuple and get_args(member)[-1] is ...):
            return get_args(member)[0]
    return None


def _expand_one(value: Any, field: dataclasses.Field[Any]) -> Any:
    """For an option that takes one path, or one for each name. Any other value stays as it is."""
    members = alternatives(field.type)
    if isinstance(value, Mapping) and members == [Mapping[str, PathLike]]:
        return {name: _only_match(path, field.name) for name, path in value.items()}
    if Path not in members or item_type(field.type) or not isinstance(value, str | os.PathLike):
        return value
    if field.name in _OUTPUTS:
        return expand_home(Path(value))
    # The optional first argument of a command may turn out to be one of its many inputs.
    if field.name == "model" and NoneType in get_args(field.type) and len(as_paths(Path(value))) > 1:
        return value
    return _only_match(value, field.name)


def _only_match(given: Any, name: str) -> Any:
    if not isinstance(given, str | os.PathLike):
        return given
    first, *others = expand_wildcards(Path(given))
    if others:
        cause = f"matches {len(others) + 1} paths, such as {first} and {others[0]}. Give one of them."
        raise InputError(cause, code="ambiguous", option=name, value=given)
    return given if first == Path(given) else Path(first)


def _convert(value: Any, kind: Any) -> Any:
    members = alternatives(kind)
    if value is None and NoneType in get_args(kind):
        return None
    if inspect.isclass(members[0]) and issubclass(members[0], Options):
        if not isinstance(value, members[0]):
            raise msgspec.ValidationError
        return value
    if kind in (PathLike, PathLike | None, Paths, Paths | None):
        return _convert_paths(value, many=item_type(kind) is not None)
    if not _is_plain_data(kind):
        return value
    if item_type(kind) and isinstance(value, str | int | float):
        value = [value]
    value = msgspec.convert(_to_builtins(value), kind)
    return tuple(value) if isinstance(value, list) else value


def _convert_paths(value: Any, many: bool) -> Any:
    try:
        # A list, since `value` may be a generator such as Path.glob's.
        return tuple(as_paths(value)) if many else Path(value)
    except TypeError as error:
        raise msgspec.ValidationError from error


@cache
def _is_plain_data(kind: Any) -> bool:
    """Whether msgspec can check it. It cannot check a model, or a union such as `str | datetime`."""
    members = alternatives(kind)
    # msgspec 0.23 crashes on a union of a tuple and a number with limits.
    if len(members) > 1 and any(get_origin(member) is tuple for member in members):
        return False
    try:
        return "CustomType" not in repr(msgspec.inspect.type_info(kind))
    except TypeError:
        return False


def _to_builtins(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and not math.isfinite(value):
        raise msgspec.ValidationError
    return list(map(_to_builtins, value)) if isinstance(value, list | tuple | range) else value


def _describe(kind: Any) -> str:
    parts = get_args(kind)
    if get_origin(kind) is Annotated:
        return " ".join(
            filter(None, [parts[1].description or _describe(parts[0]), _describe_limits(parts[1])])
        )
    if get_origin(kind) is Literal:
        return f"one of {', '.join(map(str, parts))}"
    if Path in parts:
        return _TYPE_NAMES[Path]
    if get_origin(kind) in (Union, UnionType):
        return ", or ".join(_describe(part) for part in parts if part is not NoneType)
    if item := item_type(kind):
        return f"a list in which each item is {_describe(item)}"
    if hasattr(kind, "_fields"):
        return f"({', '.join(kind._fields)})"
    if get_origin(kind) is tuple:
        return f"{len(parts)} values, each of which is {_describe(parts[0])}"
    return _TYPE_NAMES.get(kind) or f"a {kind.__name__}"


def _describe_limits(meta: Meta) -> str:
    if meta.ge is not None and meta.le is not None:
        return f"from {meta.ge:,} to {meta.le:,}"
    forms = {"above {:,}": meta.gt, "of {:,} or more": meta.ge, "below {:,}": meta.lt, "up to {:,}": meta.le}
    return ", ".join(form.format(limit) for form, limit in forms.items() if limit is not None)


Arguments = ParamSpec("Arguments")
Chosen = TypeVar("Chosen", contravariant=True)
Result = TypeVar("Result", covariant=True)


class Workflow(Protocol[Arguments, Chosen, Result]):
    """A function that takes the fields of an options class. `run` takes an instance of that class."""

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...

    def run(self, options: Chosen) -> Result: ...


def workflow(
    cls: Callable[Arguments, Chosen],
) -> Callable[[Callable[[Chosen], Result]], Workflow[Arguments, Chosen, Result]]:
    """Give a function of `cls` the signature of `cls`, and add the fields to its docstring as `Args`."""

    def decorate(run: Callable[[Chosen], Result]) -> Workflow[Arguments, Chosen, Result]:
        @wraps(run)
        def function(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return run(cls(*args, **kwargs))

        summary, heading, rest = (inspect.getdoc(run) or "").partition("Returns:")
        function.__doc__ = f"{summary.rstrip()}\n\n{document_fields(cls)}\n\n{heading}{rest}"
        parameters = inspect.signature(cast(Any, cls).__init__).parameters
        ordered = [parameters[field.name] for field in fields_of(cls)]
        returned = inspect.signature(run).return_annotation
        vars(function).update(run=run, __signature__=inspect.Signature(ordered, return_annotation=returned))
        return cast(Workflow[Arguments, Chosen, Result], function)

    return decorate


def document_fields(cls: Any) -> str:
    """An `Args` section for a docstring."""
    lines = (f"{field.name}: {field.metadata['doc']}" for field in fields_of(cls))
    wrapped = (textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)
    return "\n".join(["Args:", *wrapped])
