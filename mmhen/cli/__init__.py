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
from mmhen.errors import InputError, Problem, describe_os_error
from mmhen.progress import notice

COMMANDS = {
    "demo": "Run the whole route on simulated footage.",
    "teach": "Teach a model your birds from ten clicks, or their behaviours from clips.",
    "frames": "Pick the frames of a video that are worth labelling.",
    "convert": "Convert labels from one format to another.",
    "prepare": "Check labels, split them by groups, and write a data set.",
    "audit": "Find leaks between the splits of a data set.",
    "train": "Train a model on a prepared data set.",
    "test": "Score a model on the test split, with 95% intervals.",
    "predict": "Find and outline the birds in images, folders or video.",
    "recordings": "Show how files are grouped into cameras and placed in time.",
    "analyze": "Measure behaviour in video, and write tables and a report.",
    "review": "Open the page on which you mark birds, draw zones and check results.",
    "classify": "Name the behaviour in each short clip of one animal.",
    "agree": "Compare an analysis with a person's scoring in BORIS.",
    "export": "Write a model as one file that runs without PyTorch.",
    "benchmark": "Measure a model's speed and memory on this machine.",
    "temperature": "Measure each bird's surface temperature, and raise alerts.",
    "score": "Score another model's results on a data set.",
    "compare": "Compare runs and results in one table, with figures.",
    "explain": "Show where a model finds its evidence, with Grad-CAM.",
    "reproduce": "Train and test the rows of a paper's tables on your data.",
}


@click.group(cls=LazyGroup, summaries=COMMANDS, context_settings={"max_content_width": 110})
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
            "OpenCV was installed for a desktop, and this machine has none. "
            "Run: pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        )
        sys.exit(2)
