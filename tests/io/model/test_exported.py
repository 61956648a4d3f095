import copy
from contextlib import suppress

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from mmhen.errors import InputError
from mmhen.inference.backends import RUNTIMES
from mmhen.inference.exported import ExportedModel
from mmhen.inference.scaling.monitor import ScaleMonitor
from mmhen.inference.tiled import TiledModel
from mmhen.io.model import exported as exported_format
from mmhen.io.model.exported import ExportedFile, has_valid_checksum, read_exported, write_exported
from mmhen.structures import Frame, ModelCard

FIELDS = {
    "name": "one bird",
    "classes": ["hen"],
    "threshold": 0.5,
    "model": {
        "roi_head": {"mask_margin": 0.1},
        "test_cfg": {
            "rpn": {"nms_pre": 30, "max_per_img": 20},
            "rcnn": {"max_per_img": 10, "mask_thr_binary": 0.5, "certainty_power": 2},
        },
    },
    "pipeline": [
        {"type": "Resize", "scale": [32, 24], "keep_ratio": True},
        {"type": "Pad", "size_divisor": 8},
    ],
    "image_size": [24, 32],
    "bird_sizes": [8, 10],
    "data": "",
    "grey_range": [20, 45],
}
CARD = ModelCard(**FIELDS)
FRAME = Frame("a", np.zeros((24, 32, 3), np.uint8))


def one_bird():
    """A graph that finds the same bird in any image."""
    inputs = {"image": (np.uint8, ["h", "w", 3]), "min_score": (np.float32, [1]), "limits": (np.int64, [3])}
    outputs = {
        "boxes": np.float32([[2, 2, 10, 10]]),
        "scores": np.float32([0.9]),
        "labels": np.int64([0]),
        "masks": np.ones((1, 4, 4), np.float32),
    }

    def described(name, kind, shape):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)

    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(v))
            for name, v in outputs.items()
        ],
        "one bird",
        [described(name, *rest) for name, rest in inputs.items()],
        [described(name, value.dtype, value.shape) for name, value in outputs.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("exported") / "a.onnx"


def through_file(path, card=CARD, model=None):
    write_exported(path, ExportedFile(card, (model or one_bird()).SerializeToString()))
    return read_exported(path)


def test_the_file_is_plain_onnx_and_any_cut_or_flipped_bit_is_refused(path):
    assert through_file(path).card.classes == ("hen",)
    onnx.checker.check_model(path)
    assert has_valid_checksum(path)
    whole = path.read_bytes()
    for place in range(len(whole)):
        for data in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :],
        ):
            path.write_bytes(data)
            with pytest.raises(InputError) as caught:
                read_exported(path)
            assert caught.value.problems[0].path == path
            assert not has_valid_checksum(path)


def test_a_newer_version_is_refused_as_such(path, monkeypatch, refused):
    with monkeypatch.context() as patch:
        patch.setattr(exported_format, "VERSION", exported_format.VERSION + 1)
        through_file(path)
    with refused("newer_version", path=path):
        read_exported(path)


def test_tensors_in_other_files_and_loops_are_refused_at_any_depth(path, refused):
    inner = one_bird()
    outer = one_bird()
    tensor = inner.graph.node[0].attribute[0].t
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="other.bin")
    outer.graph.node.append(helper.make_node("If", ["x"], ["y"], then_branch=inner.graph))
    with refused("unsupported", path=path):
        through_file(path, model=outer)
    outer.graph.node[-1].CopyFrom(helper.make_node("Loop", ["x"], ["y"], body=one_bird().graph))
    with refused("unsupported", path=path):
        through_file(path, model=outer)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_graph_that_cannot_run_is_refused_in_one_line(path, runtime, refused):
    model = one_bird()
    model.graph.node[0].op_type = "Preen"
    with refused("failed", where="one bird", naming=runtime) as caught:
        ExportedModel(through_file(path, model=model), runtime).detect(FRAME)
    assert "\n" not in str(caught.value)


def test_a_card_with_fewer_classes_than_the_graph_is_refused(path, refused):
    model = one_bird()
    model.graph.node[2].attribute[0].t.CopyFrom(numpy_helper.from_array(np.int64([1])))
    with refused("damaged", where="one bird"):
        ExportedModel(through_file(path, model=model), "onnxruntime").detect(FRAME)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


ODD = [
    None,
    True,
    0,
    -1,
    1,
    0.5,
    2.5,
    1e30,
    10**30,
    10**9,
    float("nan"),
    "",
    "x",
    [],
    [1],
    [0, 0],
    {},
    {"a": 1},
]


@settings(max_examples=200)
@given(st.integers(0, len(list(places(FIELDS))) - 1), st.sampled_from(ODD))
def test_any_card_gives_a_model_that_runs_or_a_refusal(path, place, value):
    fields = copy.deepcopy(FIELDS)
    node, key = list(places(fields))[place]
    node[key] = value
    with suppress(InputError):
        model = ExportedModel(through_file(path, ModelCard(**fields)), "onnxruntime")
        for detector in (model, TiledModel(model)):
            birds = detector.detect(FRAME)
            ScaleMonitor(model.card, None).see("a", birds)
            assert birds.size == (24, 32)
            assert np.isfinite(birds.scores).all()
