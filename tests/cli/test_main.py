import re
import subprocess
import sys
from pathlib import Path

import pytest

from mmhen import cli
from mmhen.cli.cfg_options import parse_cfg_options, repeat_cfg_options
from mmhen.cli.tasks import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(mmhen, command):
    outcome = mmhen(*command.split(), "--help")
    assert outcome.status == 0
    assert any(line.strip().startswith(f"mmhen {command}") for line in outcome.out.splitlines())


def test_the_help_begins_with_the_short_route_and_lists_every_command(mmhen):
    listed = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", mmhen("--help").out, re.MULTILINE)
    assert listed[:4] == ["teach birds", "teach behaviours", "analyze", "review"]
    modules = Path(cli.__file__).parent.glob("*.py")
    with_command = {path.stem for path in modules if "@command_for(" in path.read_text("utf-8")}
    assert sorted(name.replace(" ", "_") for name in listed) == sorted(with_command)


def test_the_commands_that_need_no_model_start_without_torch():
    modules = [
        "mmhen.cli",
        *(f"mmhen.workflows.{name}" for name in ("frames", "convert", "prepare", "audit", "score")),
    ]
    program = f"import sys, {', '.join(modules)}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_cfg_options_are_typed_as_in_mmdetection():
    typed = ["train", "--cfg-options", "a.b=2", "c=(64,48)", "d=SGD", "e=false", "--seed", "1"]
    spread = repeat_cfg_options(typed)
    assert spread[-2:] == ["--seed", "1"]
    assert parse_cfg_options(spread[2:-2:2]) == {"a.b": 2, "c": (64, 48), "d": "SGD", "e": False}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,2", [1, 2]),
        ("[bbox,segm]", ["bbox", "segm"]),
        ("[(1,2),(a,None)]", [(1, 2), ("a", None)]),
        ("TRUE", True),
        ("my models/a.pth", "my models/a.pth"),
        ("[{'type': 'X'}]", [{"type": "X"}]),
    ],
)
def test_a_value_of_cfg_options_may_be_a_list_of_bare_words_a_path_or_a_dict(text, value):
    assert parse_cfg_options([f"key={text}"]) == {"key": value}
