import inspect
import math
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from mmhen.cli.builder import command_for
from mmhen.cli.flags import Flag
from mmhen.errors import InputError, Problem, option_name
from mmhen.io.thermal import ThermalOptions
from mmhen.jobs.options import ResumeOptions
from mmhen.options import Count, Paths, Score, option, workflow


class ToyOptions(ResumeOptions):
    inputs: Paths = option("Files.", kw_only=False)
    threshold: Score | None = option("A score.", default=None)
    birds: Count = option("The flock.", default=3)
    max_gap_s: float = option("See `birds`.", default=2.0)
    groups: Sequence[str] = option("Classes.", default=())
    tool: Literal["labelme", "via"] = option("A tool.", default="via")
    report: bool = option("Write it.", default=True)
    thermal: ThermalOptions = option("Scales.", default=ThermalOptions())


@workflow(ToyOptions)
def toy(options: ToyOptions) -> ToyOptions:
    """Give the options back."""
    return options


def from_flags(*words):
    got = []
    flags = {"groups": Flag("--group"), "thermal.emissivity": Flag()}
    command_for(ToyOptions, {"inputs": "INPUT..."}, flags)(got.append).main(words, standalone_mode=False)
    return got[0]


def test_flags_and_arguments_give_the_same_options():
    typed = from_flags(
        *["a.mp4", "--max-gap", "5", "--group", "few", "--no-report", "--emissivity", "0.9", "--birds", "30"]
    )
    thermal = ThermalOptions(emissivity=0.9)
    assert typed == toy("a.mp4", max_gap_s=5, groups="few", report=False, thermal=thermal, birds=np.int64(30))
    assert (typed.inputs, typed.groups) == ((Path("a.mp4"),), ("few",))
    assert typed.given == {"inputs", "max_gap_s", "groups", "report", "thermal", "birds"}
    assert from_flags("a.mp4") == toy(iter(["a.mp4"]), birds=None) == pickle.loads(pickle.dumps(toy("a.mp4")))


@pytest.mark.parametrize(
    "wrong",
    [{"threshold": 0}, {"threshold": math.nan}, {"max_gap_s": math.inf}, {"birds": 2.5}, {"birds": "3"},
     {"tool": "cvat"}, {"groups": [1]}, {"report": "no"}, {"thermal": {}}, {"inputs": 3}],
    ids=str,
)  # fmt: skip
def test_a_wrong_value_is_refused_by_its_name(refused, wrong):
    with refused("invalid_value", option=next(iter(wrong))):
        toy(**({"inputs": "a.mp4"} | wrong))


def test_python_hears_of_arguments_and_the_command_line_of_flags():
    with pytest.raises(InputError) as python:
        toy("a.mp4", resume=True, overwrite=True)
    with pytest.raises(InputError) as typed:
        from_flags("a.mp4", "--resume", "--overwrite")
    assert "overwrite=True" in str(python.value) and "--" not in str(python.value)
    assert "--overwrite" in str(typed.value) and "=True" not in str(typed.value)
    assert python.value.code == typed.value.code == "conflict"
    assert option_name("max_gap_s", 5) == "max_gap_s=5"


def test_the_function_has_the_signature_and_the_descriptions_of_its_options():
    parameters = inspect.signature(toy).parameters
    assert [*parameters][:2] == ["inputs", "threshold"]
    assert (parameters["birds"].default, parameters["birds"].annotation) == (3, Count)
    assert "birds: The flock." in toy.__doc__
    with pytest.raises(TypeError):
        toy("a.mp4", hens=3)


def test_a_problem_keeps_its_fields_between_processes_and_on_disk():
    problem = Problem("is empty.", code="malformed", path=Path("sheet.csv"), where="line 3")
    sent = pickle.loads(pickle.dumps(InputError(problem))).problems[0]
    for copy in sent, Problem.from_fields(problem.to_fields()):
        assert (copy, vars(copy)) == ("sheet.csv, line 3: is empty.", vars(problem))
