"""Write the reference parts of docs/commands.md and docs/python.md from the code.

    python tools/maintenance/write_reference.py

Run it after you change a command, an option or a public docstring. The text above the marker in each page is
written by hand, and stays as it is.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import mmhen
from mmhen.cli.builder import OptionsCommand
from mmhen.cli.tasks import COMMANDS, TASKS
from mmhen.inference.model import Model

DOCS = Path(__file__).parents[2] / "docs"
MARKER = "<!-- The rest of this page is written by tools/maintenance/write_reference.py. -->"
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):\n", re.MULTILINE)


def prose(text: str) -> str:
    """One paragraph as Markdown. Flags become code, and what is between backticks stays code."""
    parts = re.split(r"(`[^`]+`|(?<![\w-])--[a-z][\w-]*)", " ".join(text.split()))
    parts[1::2] = [f"`{part.strip('`')}`" for part in parts[1::2]]
    parts[::2] = [re.sub(r"[\\*\[\]|]", r"\\\g<0>", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def code_block(language: str, text: str) -> str:
    return f"```{language}\n{textwrap.dedent(text).strip()}\n```"


def function_name(command: str) -> str:
    return command.replace(" ", "_")


def anchor(command: str) -> str:
    return f"#mmhen-{command.replace(' ', '-')}"


def command_of(command: str) -> OptionsCommand:
    return import_module(f"mmhen.cli.{function_name(command)}").command


def function_of(command: str) -> Callable[..., Any]:
    return getattr(import_module(f"mmhen.workflows.{function_name(command)}"), function_name(command))


def option_row(option: click.Option, arguments: Iterable[str]) -> tuple[str, str, str]:
    flags = ", ".join(f"`{flag}`" for flag in option.opts + option.secondary_opts)
    if not option.is_flag and option.metavar:
        # A bar between backticks would end the cell on some sites.
        flags = f"{flags[:-1]} {option.metavar.replace('|', '` or `')}`"
    argument = str(option.name).replace("__", ".")
    return (
        flags,
        prose(option.help or "") + " It is required." * option.required,
        f"`{argument}`" if argument.partition(".")[0] in arguments else "",
    )


def describe_command(name: str) -> Iterator[str]:
    command = command_of(name)
    text, _, examples = (command.help or "").partition("\b\n")
    usage = " ".join(["mmhen", name, *command.collect_usage_pieces(click.Context(command))])
    arguments = inspect.signature(function_of(name)).parameters
    rows = [(f"`{usage}`", prose(text), f"`{key}`") for key, usage, text in command.describe_arguments()]
    options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
    rows += [option_row(param, arguments) for param in options]
    yield f"### mmhen {name}"
    yield from map(prose, text.strip().split("\n\n"))
    yield code_block("text", usage)
    heading, _, lines = examples.partition("\n")
    yield heading
    yield code_block("sh", lines)
    link = f"[In Python](python.md#{function_name(name)})"
    yield table(("Argument or option", "Meaning", link), rows)


def command_reference() -> Iterator[str]:
    yield "## All commands"
    for task, commands in TASKS.items():
        rows = [(f"[`{name}`]({anchor(name)})", text) for name, text in commands.items()]
        yield table((task, "What it does"), rows)
    for task, commands in TASKS.items():
        yield f"## {task}"
        for name in commands:
            yield from describe_command(name)


def signature(name: str, function: Callable[..., Any]) -> str:
    """Without annotations, whose text differs between versions of Python."""
    parts = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = parameter.default
        if default is not parameter.empty:
            shown = f"{type(default).__name__}()" if is_dataclass(default) else repr(default)
            parts.append(f"{parameter.name}={shown}")
        elif parameter.name != "self":
            parts.append(parameter.name)
    text = textwrap.fill(f"{name}({', '.join(parts)})", 80, subsequent_indent="    ", break_on_hyphens=False)
    return code_block("text", text)


def describe_docstring(subject: Any, leave_out: Iterable[str] = ()) -> Iterator[str]:
    summary, *sections = _SECTION.split(inspect.getdoc(subject) or "")
    yield from map(prose, summary.strip().split("\n\n"))
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading in ("Args", "Attributes"):
            items = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", body, re.MULTILINE)
            if rows := [(f"`{name}`", prose(text)) for name, text in items if name not in leave_out]:
                yield table(("Argument" if heading == "Args" else "Attribute", "Meaning"), rows)
        elif heading.startswith("Example"):
            yield code_block("pycon", re.sub(r" *# doctest: .*", "", body))
        else:
            yield f"**{heading}:** {prose(body)}"


def describe_members(cls: type) -> Iterator[str]:
    """A method is part of the public interface if its docstring says what it returns."""
    members = {name: member for name, member in vars(cls).items() if not name.startswith("_")}
    properties = [
        (f"`{name}`", prose(member.__doc__))
        for name, member in members.items()
        if isinstance(member, property) and member.__doc__
    ]
    if properties:
        yield table(("Property", "Meaning"), properties)
    for name, member in members.items():
        if inspect.isfunction(member) and "Returns:" in (member.__doc__ or ""):
            yield f"#### {cls.__name__}.{name}"
            yield signature(name, member)
            yield from describe_docstring(member)


def python_reference() -> Iterator[str]:
    public = {name: getattr(mmhen, name) for name in mmhen.__all__}
    yield "## Functions that work in memory"
    for name, function in public.items():
        if not inspect.isclass(function):
            yield f"### {name}"
            yield signature(f"mmhen.{name}", function)
            yield from describe_docstring(function)
    yield "## Classes"
    for cls in [Model, *filter(inspect.isclass, public.values())]:
        yield f"### {cls.__name__}"
        yield from describe_docstring(cls)
        yield from describe_members(cls)
    yield "## The function of each command"
    for command in COMMANDS:
        name = function_name(command)
        yield f"### {name}"
        yield signature(f"mmhen.workflows.{name}.{name}", function_of(command))
        with_flags = [str(param.name) for param in command_of(command).params]
        summary, *rest = describe_docstring(function_of(command), leave_out=with_flags)
        yield f"{summary} [`mmhen {command}`](commands.md{anchor(command)}) explains the arguments."
        yield from rest


def updated_pages() -> dict[Path, str]:
    """The text that each page should have."""
    pages = {}
    for name, reference in ("commands.md", command_reference), ("python.md", python_reference):
        introduction = (DOCS / name).read_text("utf-8").partition(MARKER)[0].rstrip()
        pages[DOCS / name] = "\n\n".join([introduction, MARKER, *reference()]) + "\n"
    return pages


if __name__ == "__main__":
    for path, text in updated_pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
        print(f"Wrote {path}.")
