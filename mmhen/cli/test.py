from typing import Any

import click

from mmhen.cli.builder import command_for
from mmhen.cli.cfg_options import CFG_OPTIONS
from mmhen.cli.flags import Flag
from mmhen.cli.label_flags import LABEL_FLAGS
from mmhen.cli.scores import JSON_FLAGS, run_and_print
from mmhen.evaluation.options import TestOptions


def _accept_config_and_checkpoint(values: dict[str, Any]) -> None:
    """With two arguments, the first is a config, as in MMDetection."""
    if checkpoint := values.pop("checkpoint"):
        values["config"] = values["model"]
        values["model"] = checkpoint


@command_for(
    TestOptions,
    {"model": "MODEL"},
    {
        "config": None,
        "cfg_options": CFG_OPTIONS,
        "out": Flag(metavar="FILE"),
        "show_dir": Flag(metavar="DIR"),
        "work_dir": Flag(metavar="DIR"),
        **LABEL_FLAGS,
    },
    extra=[click.Argument(["checkpoint"], required=False), JSON_FLAGS[0]],
    adjust=_accept_config_and_checkpoint,
)
def command(options: TestOptions, json: str | None) -> None:
    """Score a model on the test split, with the metrics of both papers and 95% intervals.

    To check a new pen, label every bird in about four of its frames, and give their folder as --data.
    As in MMDetection, you may also give a config as MODEL, followed by its CHECKPOINT.

    \b
    Examples:
      mmhen test work_dirs/hens --json scores.json
      mmhen test work_dirs/hens --data new_pen/
    """
    from mmhen.workflows.test import test

    run_and_print(lambda: test.run(options), json, options.overwrite)
