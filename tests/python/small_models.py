"""Tiny ONNX models for the tests of the Python package and the skiff program."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

NUMPY_DTYPES = [
    *("float16", "float32", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

# Quotes, escapes, markup, a line break, a terminal's control sequence, a path and non-ASCII text.
HOSTILE_NAME = '../a"b\\N\\"];<i>&lt;{}%s\n\x1b[31m=é图\\'

WEIGHTS = np.random.default_rng(0).standard_normal((4, 3, 3, 3), dtype=np.float32)


def make_model(nodes, inputs, outputs, constants=None, dtype="float32"):
    """`inputs` and `outputs` map names to shapes, where None leaves a size or the rank free."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, element, shape) for name, shape in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def save(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def identity(dtype="float32"):
    node = helper.make_node("Identity", ["x"], ["y"])
    return make_model([node], {"x": None}, {"y": None}, dtype=dtype)


def convolution(shape=("batch", 3, "height", "width"), x="image", y="features", name="conv"):
    nodes = [
        helper.make_node("Conv", [x, "weights"], ["sum"], name),
        helper.make_node("Relu", ["sum"], [y], name + " relu"),
    ]
    return make_model(nodes, {x: shape}, {y: [None, 4, None, None]}, {"weights": WEIGHTS})


def convolve(image):
    """What convolution() computes."""
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
    return np.maximum(np.einsum("nchwij,ocij->nohw", windows, WEIGHTS), 0)


def sum_and_difference():
    """Two inputs, and two outputs that are not in the order of their names."""
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum"]),
        helper.make_node("Sub", ["a", "b"], ["difference"]),
    ]
    return make_model(nodes, {"a": [2], "b": [2]}, {"sum": [2], "difference": [2]})


def counting_loop():
    """Adds 1 to 0, as often as its int64 input says."""
    value = helper.make_tensor_value_info
    go, again = (value(name, TensorProto.BOOL, []) for name in ("go", "again"))
    a, b, y = (value(name, TensorProto.FLOAT, [1]) for name in "aby")
    trip, trips = (value(name, TensorProto.INT64, []) for name in ("trip", "trips"))
    nodes = [
        helper.make_node("Identity", ["go"], ["again"]),
        helper.make_node("Add", ["a", "one"], ["b"]),
    ]
    body = helper.make_graph(nodes, "body", [trip, go, a], [again, b])
    loop = helper.make_node("Loop", ["trips", "true", "zero"], ["y"], body=body)
    constants = {"true": np.array(True), "zero": np.float32([0]), "one": np.float32([1])}
    model = make_model([loop], {}, {}, constants)
    model.graph.input.append(trips)
    model.graph.output.append(y)
    return model


def unknown_operators():
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["t"]),
        helper.make_node("Quuxify", ["t"], ["y"]),
    ]
    return make_model(nodes, {"x": [2]}, {"y": [2]})


def picture(height=8, width=10, batch=1):
    return np.random.default_rng(height).standard_normal((batch, 3, height, width), np.float32)


def counting(dtype, shape=(2, 3, 4)):
    """Distinct values, as far as the type allows."""
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return np.asarray(values % 3 == 1 if dtype == "bool" else values + 1).astype(dtype)
