"""The newest opsets, which ONNX Runtime does not run yet, and those still to come."""

import numpy as np
import pytest
from onnx import helper
from onnx_graphs import assert_close, floats, ints, one_node, run

import skiff

f32, i8 = np.float32, np.int8
X = floats(1, 2, 4, 4)


@pytest.mark.parametrize("opset", [27, 28, 29, 30, 39])
@pytest.mark.parametrize(("operator", "weights"), [("Relu", []), ("Conv", [floats(2, 2, 3, 3)])])
def test_unchanged_operators_open_in_a_newer_opset(operator, weights, opset):
    found = run(one_node(operator, X, *weights, opset=opset), X)
    np.testing.assert_array_equal(found, run(one_node(operator, X, *weights), X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (one_node("Relu", X, opset=40), "opset 40"),
        (one_node("Mod", X, X, opset=30), "Mod of opset 30"),
        (one_node("Relu", X, ceiling=6.0, opset=30), "attribute 'ceiling'"),
        (one_node("Expm1", X, opset=29), "lacks: Expm1"),
        (one_node("ScatterND", X, ints(0)[None], X, reduction="mean", opset=29), "'mean'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_new_or_may_be_is_refused_by_name(model, message):
    with pytest.raises(skiff.Unsupported, match=message):
        run(model, X)


def test_the_highest_version_of_a_domain_counts():
    model = one_node("Softmax", X, opset=11)
    model.opset_import.append(helper.make_opsetid("ai.onnx", 13))
    np.testing.assert_array_equal(run(model, X), run(one_node("Softmax", X, opset=13), X))


@pytest.mark.parametrize(
    ("opset", "attributes", "ends"), [(28, {}, 4 / 46), (29, {}, 0.08), (29, {"beta": 0.04}, 0.5)]
)
def test_hamming_window(opset, attributes, ends):
    size = np.array(5)
    (y,) = run(one_node("HammingWindow", size, periodic=0, opset=opset, **attributes), size)
    np.testing.assert_allclose(y[[0, -1]], ends, rtol=1e-6)


@pytest.mark.parametrize("shape", [(3,), (3, 5), (2, 3, 5)])
def test_gemm_of_any_rank(shape):
    a, b, c = floats(*shape), floats(3, 4), floats(4)
    expected = (a if a.ndim == 1 else a.swapaxes(-1, -2)) @ b + c
    assert_close(run(one_node("Gemm", a, b, c, transA=1, opset=29), a), [expected], 1e-6)


def test_mean_variance_normalization_over_all_axes():
    model = one_node("MeanVarianceNormalization", X, epsilon=0.5, opset=29)
    model.graph.node[0].attribute.add(name="axes", type="INTS")
    assert_close(run(model, X), [(X - X.mean()) / (X.std() + f32(0.5))], 1e-6)


def test_space_to_depth_with_channels_first():
    expected = X.reshape(2, 2, 2, 2, 2).transpose(0, 2, 4, 1, 3).reshape(1, 8, 2, 2)
    (y,) = run(one_node("SpaceToDepth", X, blocksize=2, mode="CRD", opset=28), X)
    np.testing.assert_array_equal(y, expected)


def test_floored_modulo_of_floats():
    a, b = f32([0, -0.0, 4, -5.5, 1, -1]), f32([-2, 2, -2, 2, np.inf, np.inf])
    assert run(one_node("Mod", a, b, opset=28), a)[0].tobytes() == np.mod(a, b).tobytes()


@pytest.mark.parametrize(
    ("direction", "expected"), [("RIGHT", [-4, -1, 0, 32]), ("LEFT", [-16, 0, 0, -128])]
)
def test_signed_shifts(direction, expected):
    x = i8([-8, -8, 8, 64])
    model = one_node("BitShift", x, i8([1, 8, -1, 1]), direction=direction, opset=28)
    assert run(model, x)[0].tolist() == expected
