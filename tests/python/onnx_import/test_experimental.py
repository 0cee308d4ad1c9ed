"""The experimental operators of old converters, against ONNX Runtime or else their formulas."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import assert_agrees, assert_close, floats, ints, one_node, run

import skiff

X = floats(2, 3, 5, 6)
GATES = floats(1, 2, 9)
STATE = floats(1, 2, 3)

# The operator, its operands and its attributes.
RUN_BY_THE_PEER = [
    ("Affine", [X], {"alpha": 2.0, "beta": -1.0}),
    ("Crop", [X], {"border": [1, 2, 3, 0]}),
    ("Crop", [X], {"border": [1, 2, 0, 0], "scale": [2, 4]}),
    ("DynamicSlice", [X, ints(1, -4), ints(2, 99), ints(1, 3)], {}),
    ("DynamicSlice", [X, ints(1), ints(2)], {}),
    ("ImageScaler", [X], {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
    ("MeanVarianceNormalization", [X], {"across_channels": 1, "normalize_variance": 1}),
    ("MeanVarianceNormalization", [X], {"across_channels": 0, "normalize_variance": 1}),
    ("MeanVarianceNormalization", [X], {"across_channels": 0, "normalize_variance": 0}),
    ("ParametricSoftplus", [X], {"alpha": 2.0, "beta": 0.5}),
    ("Scale", [X], {"scale": 3.0}),
    ("ScaledTanh", [X], {"alpha": 2.0, "beta": 0.5}),
]


def gru_unit(kept):
    update = 1 / (1 + np.exp(-GATES[..., 3:6]))
    state = STATE * update + np.tanh(GATES[..., 6:]) * (1 - update)
    state[0, 1] = kept * STATE[0, 1]
    return state


STEP = [STATE, GATES, np.int32([3, 2]), np.int32(2)]
# The same, and the result.
BY_FORMULA = [
    ("ConstantFill", [X], {"value": 2.0}, np.full_like(X, 2)),
    (
        "ConstantFill",
        [ints(2, 1)],
        {"input_as_shape": 1, "extra_shape": [3], "dtype": TensorProto.INT32},
        np.zeros((2, 1, 3), np.int32),
    ),
    (
        "GivenTensorFill",
        [ints(2)],
        {"input_as_shape": 1, "extra_shape": [1], "values": [1.0, 2.0]},
        np.float32([[1], [2]]),
    ),
    ("GRUUnit", STEP, {}, gru_unit(1)),
    ("GRUUnit", STEP, {"drop_states": 1}, gru_unit(0)),
]


def lone_nodes():
    """For test_schemas.py."""
    for operator, operands, attributes, *_ in RUN_BY_THE_PEER + BY_FORMULA:
        graph = one_node(operator, *operands, **attributes).graph
        weights = {w.name: numpy_helper.to_array(w) for w in graph.initializer}
        yield graph.node[0], {"x": operands[0], **weights}


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("operator", "operands", "attributes"), RUN_BY_THE_PEER)
def test_operator_agrees(operator, operands, attributes, free):
    assert_agrees(one_node(operator, *operands, opset=8, free=free, **attributes), {"x": X})


@pytest.mark.parametrize(("operator", "operands", "attributes", "expected"), BY_FORMULA)
def test_operator_follows_its_formula(operator, operands, attributes, expected):
    model = one_node(operator, *operands, opset=8, **attributes)
    assert_close(run(model, {"x": operands[0]}), [expected], 1e-6)


def test_a_filler_without_an_input_takes_its_shape_from_an_attribute():
    model = one_node("Add", X, X, opset=8)
    del model.graph.initializer[:]
    model.graph.node.insert(0, helper.make_node("ConstantFill", [], ["c0"], shape=[6], value=1.5))
    assert_close(run(model, {"x": X}), [X + 1.5], 0)


@pytest.mark.parametrize("attributes", [{"scale": [4, 4]}, {}])
def test_a_crop_past_the_image_is_an_error(attributes):
    model = one_node("Crop", X, opset=8, free=True, border=[1, 2, 0, 4], **attributes)
    with pytest.raises(skiff.Error, match="layer"):
        run(model, {"x": X})
