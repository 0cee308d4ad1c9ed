"""Makes small ONNX models, and holds Skiff's results to ONNX Runtime's."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import skiff

onnxruntime.set_default_logger_severity(3)
_rng = np.random.default_rng(0)


def floats(*shape):
    return _rng.standard_normal(shape).astype(np.float32)


def levels(*shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return _rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def ints(*values):
    return np.array(values, np.int64)


def describe(name, array, free=False):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(
        name, element, [None] * array.ndim if free else array.shape
    )


def graph(nodes, inputs=None, outputs=("y",), constants=None, free=False):
    """`inputs` and `constants` map names to arrays. With `free`, no input has a fixed size."""
    return helper.make_graph(
        nodes,
        "test",
        [describe(name, array, free) for name, array in (inputs or {}).items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )


def model_of(body, opset=17, functions=()):
    domains = {"": opset, "com.microsoft": 1, "local": 1}
    opsets = [helper.make_opsetid(domain, version) for domain, version in domains.items()]
    return helper.make_model(body, opset_imports=opsets, ir_version=10, functions=functions)


def one_node(operator, x, *constants, opset=17, outputs=1, free=False, **attributes):
    """A model of the input x and constant operands, where None is an absent one."""
    domain, _, name = operator.rpartition(".")
    names = ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
    results = ["y", *(f"y{i}" for i in range(1, outputs))] if isinstance(outputs, int) else outputs
    node = helper.make_node(name, ["x", *names], results, "layer", domain=domain, **attributes)
    weights = {key: value for key, value in zip(names, constants, strict=True) if key}
    return model_of(graph([node], {"x": x}, list(filter(None, results)), weights, free), opset)


def source_of(model):
    return model.SerializeToString() if hasattr(model, "SerializeToString") else str(model)


def run(model, inputs, device="cpu"):
    return list(skiff.Predictor(source_of(model), device, "fp32").run(inputs).values())


def run_peer(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(source_of(model), options).run(None, inputs)


def assert_close(found, expected, tolerance):
    """Each output's largest error is at most `tolerance` of its largest value.

    Bytes are quantised levels, of which a few may round the other way. Other integers are exact.
    """
    assert [(y.dtype, y.shape) for y in found] == [(y.dtype, y.shape) for y in expected]
    for y, wanted in zip(found, expected, strict=True):
        if y.dtype in (np.int8, np.uint8):
            np.testing.assert_allclose(y.astype(int), wanted.astype(int), rtol=0, atol=1)
            assert np.mean(y != wanted) <= 0.02
        elif y.dtype.kind == "f":
            largest = float(np.abs(wanted).max(initial=0))
            assert np.isfinite(largest)
            np.testing.assert_allclose(y, wanted, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(y, wanted)


def assert_agrees(model, inputs, tolerance=1e-5, device="cpu"):
    assert_close(run(model, inputs, device), run_peer(model, inputs), tolerance)
