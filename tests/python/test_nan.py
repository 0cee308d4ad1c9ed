"""NaN and infinity on every device, against ONNX Runtime, or NumPy where that has no steady answer.

The conformance families named `nan_*` hold each storage and thread count to the same rules.
"""

import functools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import skiff

NAN, INF = np.nan, np.inf
# Eleven values in rows of 19, so that each meets every lane of a vector.
X = np.resize(np.float32([1, NAN, -2, 0.5, INF, 3, -0.25, 0, -INF, 7, -5]), (1, 3, 4, 19))
OTHER = np.resize(np.float32([2, -1, NAN, 0.25, 4]), X.shape)

ON_THE_CPU = {
    "reference": {"device": "reference"},
    "cpu": {"device": "cpu"},
    "portable": {"device": "cpu", "max_isa": "portable"},
}
IN_FLOATS = {**ON_THE_CPU, "opencl": {"device": "opencl:0"}}
IN_INTEGERS = {f"{name}_int8": {**how, "precision": "int8"} for name, how in ON_THE_CPU.items()}
FPGA = {"fpga": {"device": "fpga:sim", "fpga_configuration": "small"}}


def on(targets):
    return pytest.mark.parametrize("options", targets.values(), ids=targets)


def node(operator, inputs, outputs="y", **attributes):
    """Each letter is a name."""
    return helper.make_node(operator, list(inputs), list(outputs), **attributes)


def model_of(nodes, feed, outputs="y", **constants):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    weights = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, results, weights)
    opsets = [helper.make_opsetid("", 21)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


@functools.cache
def available():
    return {device.name for device in skiff.devices() if device.available}


def run(model, feed, options):
    if options["device"] not in available():
        pytest.skip(f"there is no {options['device']}")
    return list(skiff.Predictor(model, **options).run(feed).values())


def run_peer(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def assert_same(found, expected, tolerance=0):
    for y, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(y, wanted, rtol=0, atol=tolerance, strict=True)


def assert_agrees(model, feed, options, tolerance=0):
    assert_same(run(model, feed, options), run_peer(model, feed), tolerance)


@on(IN_FLOATS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_max_and_min_pass_on_a_nan_from_any_operand(options, dtype):
    feed = {"a": X.astype(dtype), "b": OTHER.astype(dtype), "r": OTHER[0, 0, 0].astype(dtype)}
    nodes = [
        node("Max", "ab", "s"),
        node("Min", "rab", "t"),
        node("Max", "cb", "u"),
        node("Min", "an", "v"),
        node("Max", "dc", "k"),  # folded
        node("Min", "ak", "w"),
    ]
    channels = np.array([1, NAN, -1], dtype).reshape(3, 1, 1)
    model = model_of(nodes, feed, "stuvw", c=channels, d=channels[[1, 0, 2]], n=dtype(NAN))
    assert_agrees(model, feed, options)


@on(IN_FLOATS)
def test_activations_keep_a_nan(options):
    nodes = [node("Relu", "x", "a"), node("Clip", "xlh", "b"), node("HardSigmoid", "x", "c")]
    model = model_of(nodes, {"x": X}, "abc", l=np.float32(-1), h=np.float32(6))
    assert_agrees(model, {"x": X}, options, 1e-3)


@on(IN_FLOATS)
@pytest.mark.parametrize(("low", "high"), [(NAN, 6), (0, NAN)])
def test_a_nan_bound_clips_to_nan(options, low, high):
    """As in ONNX's reference. ONNX Runtime passes over such a bound."""
    feed = {"x": X, "l": np.array(low, np.float32), "h": np.array(high, np.float32)}
    assert np.isnan(run(model_of([node("Clip", "xlh")], feed), feed, options)[0]).all()


@on(IN_FLOATS)
def test_a_nan_is_the_extreme(options):
    """ONNX Runtime's answers depend on where the NaN is."""
    x = np.float32([[NAN, 1, 2, 0], [1, NAN, 2, 0], [1, 2, 0, NAN], [1, 3, 2, 0]])[None, None]
    nodes = [
        node("ReduceMax", "xa", "b"),
        node("ReduceMin", "xa", "c"),
        node("ArgMax", "x", "d", axis=3),
        node("ArgMin", "x", "e", axis=3),
        node("MaxPool", "x", "f", kernel_shape=[1, 2], strides=[1, 2]),
        node("TopK", "xk", "gh"),
    ]
    model = model_of(nodes, {"x": x}, "bcdefg", a=np.int64([3]), k=np.int64([2]))
    expected = [f(x, axis=3, keepdims=True) for f in (np.max, np.min, np.argmax, np.argmin)]
    expected += [np.maximum(x[..., ::2], x[..., 1::2]), np.sort(x)[..., :1:-1]]
    assert_same(run(model, {"x": x}, options), expected)


@on(IN_FLOATS)
@pytest.mark.parametrize(("reduction", "combine"), [("max", np.maximum), ("min", np.minimum)])
def test_scatter_passes_on_a_nan_from_either_side(options, reduction, combine):
    feed = {"x": np.float32([NAN, 1, 2]), "u": np.float32([1, NAN, 3])}
    nodes = [
        node("ScatterElements", "xiu", "a", reduction=reduction),
        node("ScatterND", "xju", "b", reduction=reduction),
    ]
    model = model_of(nodes, feed, "ab", i=np.int64([0, 1, 2]), j=np.int64([[0], [1], [2]]))
    assert_same(run(model, feed, options), [combine(*feed.values())] * 2)


@on({**IN_FLOATS, **IN_INTEGERS, **FPGA})
@pytest.mark.filterwarnings("ignore:the model has no layer with quantised inputs")
@pytest.mark.parametrize("per_axis", [False, True])
@pytest.mark.parametrize("kind", ["INT8", "UINT8", "INT16", "INT4"])
def test_quantising_gives_a_nan_the_lowest_level(options, kind, per_axis):
    scale = np.float32([0.25, 0.5, 2] if per_axis else 0.25)
    zero = np.full(scale.shape, 3).astype(
        helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind))
    )
    nodes = [node("QuantizeLinear", "xsz", "q"), node("DequantizeLinear", "qsz")]
    outputs = "y" if kind == "INT4" else "qy"  # NumPy has no array of 4 bits
    assert_agrees(model_of(nodes, {"x": X}, outputs, s=scale, z=zero), {"x": X}, options)


@on(IN_FLOATS)
def test_dynamic_quantising_leaves_a_nan_out_of_the_range(options):
    feed = {"x": OTHER}
    model = model_of([node("DynamicQuantizeLinear", "x", "ysz")], feed, "ysz")
    levels, scale, zero_point = run(model, feed, options)
    np.testing.assert_allclose(scale, 5 / 255, rtol=1e-6)
    assert zero_point == 51
    assert levels.ravel()[:5].tolist() == [153, 0, 0, 64, 255]


@on({**IN_FLOATS, **IN_INTEGERS, **FPGA})
@pytest.mark.parametrize("first", ["Identity", "Relu"])
def test_a_quantised_layer_sees_the_lowest_level(options, first):
    """ReLU keeps the NaN, so its level is below any that a number can get."""
    nodes = [
        node(first, "x", "r"),
        node("QuantizeLinear", "rsz", "q"),
        node("DequantizeLinear", "qsz", "d"),
        node("DequantizeLinear", "ws", "f"),
        node("Conv", "df", "c"),
        node("QuantizeLinear", "csz"),
    ]
    weights = np.resize(np.int8([4, 0, -4, 0]), (8, 3, 1, 1))
    model = model_of(nodes, {"x": X}, s=np.float32(0.25), z=np.int8(3), w=weights)
    assert_agrees(model, {"x": X}, options)


@on(ON_THE_CPU)
def test_a_convolution_spoils_only_the_windows_that_hold_a_nan(options):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, 32, 30, 30), np.float32)
    x[0, 3, 4, 7], x[0, 31, 20, 17] = NAN, -INF
    weights = rng.standard_normal((32, 32, 3, 3), np.float32) / 16
    model = model_of([node("Conv", "xw", pads=[1] * 4)], {"x": x}, w=weights)
    assert_agrees(model, {"x": x}, options, 1e-4)
