"""A group of commands."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click


class LazyGroup(click.Group):
    """Imports only the command that is asked for, from the module of its name in this package.

    `sections` has the commands' summaries under each heading of the help. A name of two words, such as
    "teach birds", is listed whole, and its first word is the command.
    """

    def __init__(
        self, *args: Any, sections: Mapping[str, Mapping[str, str]], module_prefix: str = "", **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._sections = sections
        self._module_prefix = module_prefix

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (name for summaries in self._sections.values() for name in summaries)
        return list(dict.fromkeys(name.split()[0] for name in names))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = import_module(f"mmhen.cli.{self._module_prefix}{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for summaries in self._sections.values() for name in summaries)
        for heading, summaries in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
