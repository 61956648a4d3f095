"""The `mmhen` command. Each module here parses, calls its workflow and prints."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from mmhen import __version__
from mmhen.cli.options import spread_cfg_options
from mmhen.errors import InputError, describe_os_error
from mmhen.progress import notice

COMMANDS = (
    "demo",
    "frames",
    "convert",
    "prepare",
    "audit",
    "train",
    "test",
    "predict",
    "analyze",
    "agree",
    "export",
    "benchmark",
    "temperature",
    "score",
    "compare",
    "explain",
    "reproduce",
)

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """From footage of hens to numbers that you can publish. Start with: mmhen demo"""
    if version:
        typer.echo(__version__)
        raise typer.Exit


for _name in COMMANDS:
    app.command(_name)(import_module(f"mmhen.cli.{_name}").command)


def main(arguments: Sequence[str] | None = None) -> None:
    # On Windows, redirected output has a code page that lacks most names' letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(spread_cfg_options(list(sys.argv[1:] if arguments is None else arguments)), prog_name="mmhen")
    except KeyboardInterrupt:
        sys.exit(130)
    except InputError as error:
        for problem in error.problems:
            notice(problem)
        sys.exit(2)
    except OSError as error:
        notice(describe_os_error(error))
        sys.exit(2)
    except ImportError as error:
        if "libGL" not in str(error) and "libxcb" not in str(error):
            raise
        notice(
            "OpenCV was installed for a desktop, and this machine has none. "
            "Run: pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        )
        sys.exit(2)
