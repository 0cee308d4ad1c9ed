"""Floats of 8 and 4 bits, integers of 4 and 2, and BitCast. ml_dtypes gives the right values."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_graphs import floats, graph, ints, model_of, one_node, run

import skiff

FLOATS = [
    np.dtype(getattr(ml_dtypes, f"float{name}"))
    for name in ("8_e4m3fn", "8_e4m3fnuz", "8_e5m2", "8_e5m2fnuz", "4_e2m1fn")
]
INTEGERS = [np.dtype(getattr(ml_dtypes, name)) for name in ("int4", "uint4", "int2", "uint2")]
POWERS = np.dtype(ml_dtypes.float8_e8m0fnu)
NARROW = [*FLOATS, POWERS, *INTEGERS]
HALVES = [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)]
pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in cast")


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every(dtype):
    bits = (ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(1 << bits, dtype=f"u{dtype.itemsize}").view(dtype)


def apply(operator, x, dtype, device="cpu", **attributes):
    model = one_node(operator, x, opset=26, free=True, to=code_of(dtype), **attributes)
    (y,) = run(model, {"x": x}, device)
    assert y.dtype == dtype
    return y


def assert_same(found, expected):
    """With the sign of a zero, but not of a NaN."""
    assert found.dtype == expected.dtype
    found, expected = np.float64(found), np.float64(expected)
    assert_array_equal(found, expected, strict=True)
    assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def around_the_ties(dtype):
    values = np.unique(np.float32(every(dtype)))
    values = values[np.isfinite(values)]
    ties = values[:-1] / 2 + values[1:] / 2
    beside = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    ends = np.float32([np.inf, 3e38, 1e-44, 0, *(values[-1] * np.linspace(1, 1.3, 49))])
    return np.concatenate([values, ties, *beside, ends, -ends])


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_every_element_widens_as_an_input_and_as_a_weight(dtype):
    x = every(dtype)
    assert_same(apply("Cast", x, np.float32), np.float32(x))
    cast = make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)
    odd = x[1:]
    typed = helper.make_tensor("w", code_of(dtype), [3], np.float32(x[1:4]))
    for weight, values in ((numpy_helper.from_array(odd, "w"), odd), (typed, x[1:4])):
        model = model_of(graph([cast]), 25)
        model.graph.initializer.append(weight)
        assert_same(run(model, {})[0], np.float32(values))


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_round_to_even_and_may_saturate(dtype, device):
    x = np.append(around_the_ties(dtype), np.float32(np.nan))
    largest = np.float32(ml_dtypes.finfo(dtype).max)
    assert_same(apply("Cast", x, dtype, device), x.clip(-largest, largest).astype(dtype))
    assert_same(apply("Cast", x, dtype, device, saturate=0), x.astype(dtype))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("up", [0, 1, 1, 1, -126]), ("down", [0, 0, 0, 0, -127]), ("nearest", [0, 0, 1, 1, -127])],
)
def test_powers_of_two_round_as_the_mode_says(mode, expected):
    x = np.float32([1, 1.25, 1.5, 1.75, 1.25 * 2.0**-127])
    assert_array_equal(np.log2(np.float64(apply("Cast", x, POWERS, round_mode=mode))), expected)


def test_powers_of_two_saturate_or_become_nan():
    x = np.float32([0, 2.0**-130, 2.0**-127, 3e38, np.inf, np.nan])
    assert apply("Cast", x, POWERS).view(np.uint8).tolist() == [0, 0, 0, 254, 254, 255]
    assert apply("Cast", x, POWERS, saturate=0).view(np.uint8).tolist() == [
        255,
        255,
        0,
        255,
        255,
        255,
    ]


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_and_fill_only_their_own_bits(dtype):
    x = np.arange(-20, 20, dtype=np.int32)
    mask = len(every(dtype)) - 1
    assert_array_equal(apply("Cast", x, dtype).view(np.uint8), x & mask)
    dirty = np.arange(256, dtype=np.uint8)
    assert_array_equal(
        apply("Cast", dirty.view(dtype), np.int32), np.int32((dirty & mask).view(dtype))
    )


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("dtype", [FLOATS[0], FLOATS[4], INTEGERS[0], INTEGERS[2]], ids=str)
def test_narrow_tensors_move_through_branches_and_packed_files(dtype, device):
    x = np.resize(every(dtype)[:100], (4, 25))
    turned = graph([make_node("Transpose", ["x"], ["a"])], outputs=["a"])
    flat = graph([make_node("Reshape", ["w", "shape"], ["b"])], outputs=["b"])
    nodes = [
        make_node("If", ["c"], ["y"], then_branch=turned, else_branch=flat),
        make_node("Identity", ["x"], ["same"]),
    ]
    feed = {"x": x, "c": np.array(True)}
    body = graph(nodes, feed, ["y", "same", "w"], {"w": x[1:], "shape": ints(-1)})
    packed = skiff.pack(model_of(body, 25).SerializeToString())
    predictor = skiff.Predictor(packed, device)
    assert predictor.inputs[0].dtype == predictor.outputs[0].dtype == dtype
    for which, expected in ((True, x.T), (False, x[1:].ravel())):
        found = predictor.run({"x": x, "c": np.array(which)})
        for y, wanted in zip(found.values(), (expected, x, x[1:]), strict=True):
            assert_same(y, wanted)


@pytest.mark.parametrize("dtype", [FLOATS[0], FLOATS[4], *INTEGERS], ids=str)
def test_weights_have_a_scale_for_each_block(dtype):
    rng = np.random.default_rng(1)
    choices = every(dtype)[np.isfinite(np.float32(every(dtype)))]
    codes, x = rng.choice(choices, (256, 256)), floats(2, 256)
    scales = np.exp2(rng.integers(-3, 3, (8, 256))).astype(np.float32)
    nodes = [
        make_node("DequantizeLinear", ["codes", "scales"], ["w"], axis=0, block_size=32),
        make_node("MatMul", ["x", "w"], ["y"]),
    ]
    stored = {"codes": codes, "scales": scales.astype(POWERS) if dtype in FLOATS else scales}
    model = skiff.load(model_of(graph(nodes, {"x": x}, constants=stored), 25).SerializeToString())
    expected = x @ (np.float32(codes) * scales.repeat(32, 0))
    found = skiff.Predictor(model).run(x)["y"]
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
    if dtype in INTEGERS:
        assert len(skiff.pack(model)) < 0.75 * codes.size


def test_nothing_computes_in_a_narrow_type():
    x = every(FLOATS[0])
    with pytest.raises(skiff.Unsupported, match=r"Add 'layer'.*float8_e4m3fn"):
        run(one_node("Add", x, x, opset=25), {"x": x})


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_the_bits_of_16_bit_floats(dtype):
    x = every(dtype)
    assert_same(apply("BitCast", x.view(np.int16), dtype), x)
    numbers = x[~np.isnan(np.float32(x))]
    assert_array_equal(apply("BitCast", numbers, np.int16), numbers.view(np.int16))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (FLOATS[2], np.int8),
        (FLOATS[0], FLOATS[1]),
        (FLOATS[4], INTEGERS[0]),
        (INTEGERS[0], FLOATS[4]),
        (INTEGERS[2], INTEGERS[3]),
    ],
)
def test_the_bits_of_narrow_types(source, target):
    x = every(source)
    assert_array_equal(apply("BitCast", x, target).view(np.uint8), x.view(np.uint8))


def test_a_bit_cast_keeps_the_width():
    with pytest.raises(skiff.Error, match="int4 has 4 bits, but int8 has 8"):
        apply("BitCast", every(INTEGERS[0]), np.int8)
