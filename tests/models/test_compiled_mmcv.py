"""Our operators, held to what MMCV's compiled ones gave.

tools/maintenance/record_mmcv_operators.py has the cases.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from mmcv import ops

from mmhen.models import operators
from mmhen.models.deform_conv import deform_conv3x3

pytestmark = pytest.mark.skipif(
    hasattr(sys.modules[operators.EXTENSION], "__file__"), reason="MMCV is compiled"
)


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(Path(__file__).parents[2] / "tools/maintenance/record_mmcv_operators.py"))


def ours_and_compiled(tool, group, *arguments):
    ours = {case: found.numpy() for case, found in tool[group](*arguments)}
    with np.load(tool["RECORD"]) as record:
        compiled = {key.partition("/")[2]: record[key] for key in record if key.startswith(f"{group}/")}
    assert ours.keys() == compiled.keys()
    return ours, compiled


def assert_all_close(ours, compiled):
    for case in ours:
        np.testing.assert_allclose(ours[case], compiled[case], rtol=0, atol=1e-5, err_msg=case, strict=True)


@pytest.mark.parametrize("group", ["nms", "roi_align", "mask_targets"])
def test_nms_and_roi_align_give_what_the_compiled_ones_gave(tool, group):
    assert ops.roi_align is operators.roi_align
    assert sys.modules["mmcv.ops.nms"].ext_module.nms is operators.nms
    assert_all_close(*ours_and_compiled(tool, group))


def test_deformable_convolution_gives_what_the_compiled_one_gave(tool):
    ours, compiled = ours_and_compiled(
        tool, "deform_conv", lambda *given: deform_conv3x3(*given[:3], None, given[3])
    )
    # On a whole cell, interpolation has a kink. The slope on either side of it is right.
    on_the_kink = ours.pop("on whole cells: gradient of offsets")
    sides = [compiled[f"just {side} whole cells: gradient of offsets"] for side in ("before", "after")]
    assert np.abs(on_the_kink - sides).min(axis=0).max() < 0.02
    assert_all_close(ours, compiled)
