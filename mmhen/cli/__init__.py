"""The `mmhen` command. Each command's module spells its flags, calls its workflow and prints."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from mmhen import __version__
from mmhen.cli.cfg_options import repeat_cfg_options
from mmhen.cli.group import LazyGroup
from mmhen.cli.tasks import TASKS
from mmhen.errors import InputError, Problem, describe_os_error
from mmhen.progress import notice


@click.group(cls=LazyGroup, sections=TASKS, context_settings={"max_content_width": 110})
@click.version_option(__version__, message="%(version)s")
def _mmhen() -> None:
    """From footage of hens to numbers that you can publish. Start with: mmhen demo"""


def print_problems(problems: Sequence[Problem]) -> None:
    for problem in problems:
        notice(problem)


def main(arguments: Sequence[str] | None = None) -> None:
    # On Windows, redirected output has a code page that lacks most names' letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # What a Mac's GPU lacks then runs on the CPU. PyTorch reads this when it is imported.
    if sys.platform == "darwin":
        os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    # On its way out, Python would scan every object several times. With torch that takes two seconds.
    atexit.register(gc.freeze)
    try:
        _mmhen(repeat_cfg_options(sys.argv[1:] if arguments is None else arguments), prog_name="mmhen")
    except InputError as error:
        print_problems(error.problems)
        sys.exit(2)
    except OSError as error:
        notice(describe_os_error(error))
        sys.exit(2)
    except ImportError as error:
        if "libGL" not in str(error) and "libxcb" not in str(error):
            raise
        notice(
            "The installed OpenCV needs a desktop, and this machine has none. Run: pip install "
            "--force-reinstall --no-deps opencv-contrib-python-headless"
        )
        sys.exit(2)
