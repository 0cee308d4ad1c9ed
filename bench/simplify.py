"""Brings a model to the plain form that quantisers and converters handle best."""

from pathlib import Path

import onnx
import onnxruntime

from bench.protocol import Feed


def _pool_globally(model: onnx.ModelProto) -> None:
    """ONNX Runtime has an integer kernel for the pool, and none for the mean that equals it."""
    for node in (node for node in model.graph.node if node.op_type == "ReduceMean"):
        given = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        if given.get("axes") == [2, 3] and given.get("keepdims", 1):
            node.op_type = "GlobalAveragePool"
            del node.attribute[:]


def simplify(source: Path, feed: Feed, product: Path) -> None:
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
