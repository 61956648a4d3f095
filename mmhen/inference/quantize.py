"""An exported graph with 8-bit convolutions."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from mmhen.errors import InputError


def quantize_graph(graph: bytes, examples: Iterable[dict[str, np.ndarray]]) -> bytes:
    """The ranges are calibrated on `examples` of the graph's inputs.

    The layers that give scores, boxes and masks stay as they are, and so do depthwise convolutions, whose
    channels differ too much in range.
    """
    import onnx

    try:
        from onnxruntime import disable_telemetry_events, quantization
    except ImportError as error:
        raise InputError(
            "needs ONNX Runtime. Run: pip install onnxruntime", code="not_installed", option="int8"
        ) from error

    disable_telemetry_events()
    model = onnx.load_from_string(graph)
    feed = iter(examples)
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                model,
                target := Path(folder) / "int8.onnx",
                cast(Any, SimpleNamespace(get_next=lambda: next(feed, None))),
                nodes_to_quantize=[node.name for node in model.graph.node if _is_safe(node)],
                op_types_to_quantize=["Conv"],
                per_channel=True,
                # 7-bit weights cannot overflow on a processor without VNNI, so every machine agrees.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"], "CalibMovingAverage": True},
            )
            return target.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def _is_safe(node: Any) -> bool:
    grouped = any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
    delicate = ("rpn_cls", "rpn_reg", "conv_logits", "offsets", "/se/", "plugins", "conv_stem", "blocks.0")
    return node.op_type == "Conv" and not grouped and not any(part in node.name for part in delicate)
