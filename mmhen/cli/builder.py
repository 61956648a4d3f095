"""Makes a command's arguments, flags and help from its options class."""

import dataclasses
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click.core import ParameterSource

from mmhen.cli.flags import Flag, FlagSpeller, flag_name, unit_metavar
from mmhen.errors import BadValueError, InputError, spelling
from mmhen.options import Options, alternatives, fields_of, item_type

_METAVARS = {"out": "DIR", "data": "DATASET", "device": "cpu|cuda|cuda:N|mps", "scheduler": "ADDRESS"}


def command_for(
    cls: type[Options],
    arguments: Mapping[str, str] | None = None,
    flags: Mapping[str, Flag | None] | None = None,
    extra: Sequence[click.Parameter] = (),
    adjust: Callable[[dict[str, Any]], None] | None = None,
) -> Callable[[Callable[..., None]], click.Command]:
    """Decorate a function that takes an instance of `cls`, runs the workflow and prints.

    Args:
        cls: Each of its fields becomes a flag, unless it is among `arguments`.
        arguments: The positional fields with their usage, such as "MODEL", "[CONFIG]" or "INPUT...".
        flags: Exceptions, by field. None means no flag. A field that holds other options gets flags only for
            those that are listed here, with names such as "thermal.unit".
        extra: Parameters that are not options. Their values go to the function as keyword arguments.
        adjust: Changes the values that were given, by field, before the options are made.
    """
    return lambda function: OptionsCommand(function, cls, arguments or {}, flags or {}, extra, adjust)


class OptionsCommand(click.Command):
    def __init__(
        self,
        function: Callable[..., None],
        cls: type[Options],
        arguments: Mapping[str, str],
        flags: Mapping[str, Flag | None],
        extra: Sequence[click.Parameter],
        adjust: Callable[[dict[str, Any]], None] | None,
    ) -> None:
        self._function = function
        self._cls = cls
        self._arguments = arguments
        self._extra = extra
        self._adjust = adjust
        self._fields = _flatten(cls, flags)
        self._flags = {key: flags.get(key) or Flag() for key in self._fields if key not in arguments}
        names = {key: usage.strip("[].") for key, usage in arguments.items()}
        names |= {_leaf(key): flag.name or flag_name(_leaf(key)) for key, flag in self._flags.items()}
        self._speller = FlagSpeller(names)
        params = [*map(self._make_argument, arguments), *map(self._make_flag, self._flags), *extra]
        super().__init__(None, params=params, help=inspect.getdoc(function))

    def invoke(self, ctx: click.Context) -> None:
        with spelling(self._speller):
            values = self._given_values(ctx)
            values |= {param.name: ctx.params[param.name] for param in self._extra if param.name}
            if self._adjust:
                self._adjust(values)
            extra = {param.name: values.pop(param.name) for param in self._extra if param.name in values}
            self._function(self._make_options(values), **extra)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self._arguments:
            with formatter.section("Arguments"):
                formatter.write_dl([(usage, text) for _, usage, text in self.describe_arguments()])
        super().format_options(ctx, formatter)

    def describe_arguments(self) -> list[tuple[str, str, str]]:
        """The field, the usage and the help of each positional argument."""
        return [(key, usage, self._describe(key)) for key, usage in self._arguments.items()]

    def _make_argument(self, key: str) -> click.Argument:
        usage = self._arguments[key]
        count = -1 if "..." in usage else 1
        return click.Argument([key], metavar=usage, required=not usage.startswith("["), nargs=count)

    def _make_flag(self, key: str) -> click.Option:
        field = self._fields[key]
        flag = self._flags[key]
        name = self._speller.names[field.name]
        identifier = key.replace(".", "__")
        text = flag.help or self._describe(key)
        if field.type is bool:
            name += f"/--no-{name[2:]}" if field.default else ""
            return click.Option([name, identifier], is_flag=True, help=text)
        parsed = flag.parse or flag.parse_each or flag.parse_all
        multiple = not flag.parse if parsed else item_type(field.type) is not None
        kinds = [str] if parsed else alternatives(item_type(field.type) or field.type)
        kind = kinds[0] if kinds in ([int], [float]) else str
        if not flag.help and isinstance(field.default, str | int | float):
            text += f" The default is {field.default:{'g' if kind is float else ''}}."
        return click.Option(
            [name, *flag.aliases, identifier],
            type=kind,
            multiple=multiple,
            required=field.default is dataclasses.MISSING,
            metavar=flag.metavar or _default_metavar(field.name, kinds),
            help=text + " Repeat this option to give more than one." * multiple,
        )

    def _describe(self, key: str) -> str:
        text = self._fields[key].metadata["doc"]
        return re.sub(r"`(\w+)`", lambda match: self._speller.names.get(match[1], match[1]), text)

    def _given_values(self, ctx: click.Context) -> dict[str, Any]:
        values = {key: ctx.params[key] for key in self._arguments}
        for key, flag in self._flags.items():
            identifier = key.replace(".", "__")
            if ctx.get_parameter_source(identifier) is not ParameterSource.DEFAULT:
                values[key] = _parse(ctx.params[identifier], flag, _leaf(key))
        return values

    def _make_options(self, values: dict[str, Any]) -> Options:
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in values.items():
            groups[key.rpartition(".")[0]][_leaf(key)] = value
        own = groups.pop("", {})
        kinds = {field.name: alternatives(field.type)[0] for field in fields_of(self._cls)}
        return self._cls(**own, **{name: kinds[name](**inner) for name, inner in groups.items()})


def _leaf(key: str) -> str:
    return key.rpartition(".")[2]


def _flatten(cls: type[Options], flags: Mapping[str, Flag | None]) -> dict[str, dataclasses.Field[Any]]:
    """The fields that the command line has, with those of nested options under dotted names."""
    fields: dict[str, dataclasses.Field[Any]] = {}
    for field in fields_of(cls):
        kind = alternatives(field.type)[0]
        if inspect.isclass(kind) and issubclass(kind, Options):
            inner = {f"{field.name}.{one.name}": one for one in fields_of(kind)}
            fields |= {key: one for key, one in inner.items() if key in flags}
        elif flags.get(field.name, Flag()):
            fields[field.name] = field
    return fields


def _default_metavar(option: str, kinds: Sequence[Any]) -> str:
    if get_origin(kinds[0]) is Literal:
        return "|".join(get_args(kinds[0]))
    by_type = "PATH" if Path in kinds else "N" if kinds[0] in (int, float) else "TEXT"
    return _METAVARS.get(option) or unit_metavar(option) or by_type


def _parse(given: Any, flag: Flag, option: str) -> Any:
    if flag.parse_each:
        return [_parse(text, Flag(parse=flag.parse_each), option) for text in given]
    parse = flag.parse or flag.parse_all
    try:
        return parse(given) if parse else given
    except BadValueError as error:
        raise InputError(str(error), code="invalid_value", option=option, value=given) from error
