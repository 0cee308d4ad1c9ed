"""Quantises a model with ONNX Runtime's own tool, in the form on which the peers are fastest.

That form has int8 weights with a scale for each channel, and uint8 activations. Their zero points
are 0 or 128, which OpenVINO runs as plain unsigned or signed numbers.
"""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnxruntime import quantization

from bench.protocol import Feed


class _Samples:
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _pool_globally(model: onnx.ModelProto) -> None:
    """ONNX Runtime has an integer kernel for the pool, and none for the mean that equals it."""
    for node in (node for node in model.graph.node if node.op_type == "ReduceMean"):
        given = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        if given.get("axes") == [2, 3] and given.get("keepdims", 1):
            node.op_type = "GlobalAveragePool"
            del node.attribute[:]


def _simplify(source: Path, feed: Feed, product: Path) -> None:
    """Fixes the input sizes, and folds what follows from them."""
    model = onnx.load(source)
    _pool_globally(model)
    for value in (value for value in model.graph.input if value.name in feed):
        for size, given in zip(
            value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True
        ):
            size.dim_value = given
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(product)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def quantize(model: Path, feeds: Sequence[Feed], product: Path, **settings: Any) -> None:
    """`settings` are arguments of quantize_static, which replace those of the fastest form."""
    fastest = {
        "per_channel": True,
        "activation_type": quantization.QuantType.QUInt8,
        "extra_options": {"ActivationRestrictedAsymmetric": True},
    }
    with tempfile.TemporaryDirectory() as folder:
        simplified = Path(folder, "simplified.onnx")
        _simplify(model, feeds[0], simplified)
        logging.disable(logging.WARNING)  # it asks for a simplified model even when it has one
        try:
            quantization.quantize_static(simplified, product, _Samples(feeds), **fastest | settings)
        finally:
            logging.disable(logging.NOTSET)
