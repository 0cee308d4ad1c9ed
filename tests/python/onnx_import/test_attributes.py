"""Attributes as files really have them: left over, repeated, mistyped or at odds."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_graphs import floats, graph, ints, model_of, one_node, run

import skiff

f32 = np.float32
X = floats(1, 2, 6, 6)
W = floats(2, 2, 3, 3)
LSTM = (floats(2, 1, 3), floats(1, 8, 3), floats(1, 8, 2))
TOKENS = floats(1, 3, 4)
NBITS = (floats(1, 16), np.zeros((1, 1, 8), np.uint8), floats(1))


@pytest.mark.parametrize(
    "leftover",
    [
        {"consumed_inputs": [0]},
        {"order": "NCHW", "engine": "CUDNN", "use_cudnn": 1},
        {"is_test": 1, "_output_shapes": [1]},
        {"auto_pad": ""},
        {"auto_pad": "VALID", "pads": [0] * 4},
    ],
)
def test_harmless_leftovers_change_nothing(leftover):
    found = run(one_node("Conv", X, W, **leftover), X)
    np.testing.assert_array_equal(found, run(one_node("Conv", X, W), X))


def test_a_thing_may_be_said_twice():
    twice = one_node("Conv", X, W, auto_pad="SAME_UPPER", pads=[1] * 4)
    twice.graph.node[0].attribute.append(helper.make_attribute("pads", [1] * 4))
    twice.graph.initializer.append(numpy_helper.from_array(W, "c0"))
    np.testing.assert_array_equal(run(twice, X), run(one_node("Conv", X, W, pads=[1] * 4), X))
    assert run(one_node("Unsqueeze", X, ints(0), axes=[0]), X)[0].shape == (1, *X.shape)


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("Add", (X, X), {"axis": 1}, "attribute 'axis'"),
        ("BatchNormalization", (X, *floats(4, 2)), {"opset": 6}, "is_test"),
        ("BitShift", (np.uint8([1]), np.uint8([1])), {}, "'direction' is missing"),
        ("Concat", (X, X), {}, "'axis' is missing"),
        ("Constant", (X,), {"value_int": 1, "value_float": 2.0}, "attribute 'value_float'"),
        ("Conv", (X, W), {"order": "NHWC"}, "attribute 'order'"),
        ("Conv", (X, W), {"auto_pad": "VALID", "pads": [1] * 4}, "contradicts"),
        ("Conv", (X, W), {"auto_pad": "SAME_UPPER", "pads": [2, 0, 0, 0]}, "contradicts"),
        ("Conv", (X, W), {"strides": numpy_helper.from_array(ints(2, 2))}, "must be integers"),
        ("Dropout", (X,), {"opset": 6}, "training"),
        ("GRU", (*LSTM[:1], floats(1, 6, 3), floats(1, 6, 2)), {"input_forget": 1}, "input_forget"),
        ("LSTM", LSTM, {"hidden_size": 3}, "hidden_size is 3"),
        ("LSTM", LSTM, {"clip": 0.0}, "clip must be positive"),
        ("LSTM", LSTM, {"activations": ["Sigmoid", "ScaledTanh", "Tanh"]}, "needs its parameters"),
        ("MaxUnpool", (X, np.int64(X > 0)), {"kernel_shape": [2, 2], "dilations": [2, 2]}, "dilat"),
        ("QuantizeLinear", (X, f32(1), np.uint8(0)), {"output_dtype": 3}, "output_dtype"),
        ("ReduceSum", (X,), {"keepdims": 2}, "must be 0 or 1"),
        ("Resize", (X, None, f32([1, 1, 2, 2]), ints(1, 2, 9, 9)), {}, "both sizes and scales"),
        ("ScatterND", (X, ints(0)[None], X), {"axis": 1}, "attribute 'axis'"),
        ("Split", (X,), {"num_outputs": 3, "outputs": 2, "axis": 2}, "num_outputs is 3"),
        ("Unsqueeze", (X, ints(0)), {"axes": [1]}, "but differ"),
        (
            "com.microsoft.MatMulNBits",
            NBITS,
            {"K": 16, "N": 1, "block_size": 16, "weight_prepacked": 1},
            "weight_prepacked",
        ),
        (
            "com.microsoft.MultiHeadAttention",
            (TOKENS, *floats(2, 1, 5, 4)),
            {"num_heads": 1, "unidirectional": 1},
            "3 queries and 5 keys",
        ),
    ],
)
def test_what_cannot_be_used_is_named(operator, operands, attributes, message):
    with pytest.raises(skiff.Error, match=f"'layer'.*{message}"):
        run(one_node(operator, *operands, **attributes), operands[0])


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ([helper.make_attribute("alpha", value) for value in (0.1, 0.2)], "given twice"),
        ([AttributeProto(name="alpha", type=AttributeProto.FLOAT, i=2)], "must be one number"),
        ([AttributeProto(name="alpha", type=AttributeProto.FLOAT, floats=[1, 2])], "must be one"),
    ],
)
def test_an_attribute_with_two_meanings_is_refused(attribute, message):
    model = one_node("LeakyRelu", X)
    model.graph.node[0].attribute.extend(attribute)
    with pytest.raises(skiff.Error, match=f"'layer': attribute 'alpha' .*{message}"):
        run(model, X)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ([{"int32_data": [1]}, {"int32_data": [2]}], "two different weights"),
        ([{"int32_data": [1], "raw_data": bytes(4)}], "two fields"),
        ([{"float_data": [1]}], "holds values of type float"),
    ],
)
def test_a_weight_with_two_meanings_is_refused(tensors, message):
    model = model_of(graph([make_node("Identity", ["w"], ["y"])]))
    for fields in tensors:
        model.graph.initializer.add(name="w", data_type=TensorProto.INT32, dims=[1], **fields)
    with pytest.raises(skiff.Error, match=message):
        run(model, {})


def function_of(node, **keywords):
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_function("local", "F", ["x", "go"], ["y"], [node], opsets, **keywords)


def test_two_functions_of_one_name_are_refused():
    functions = [function_of(make_node(operator, ["x"], ["y"])) for operator in ("Abs", "Neg")]
    body = graph([make_node("F", ["x"], ["y"], domain="local")], {"x": X})
    with pytest.raises(skiff.Error, match="two different functions"):
        run(model_of(body, functions=functions), X)


def test_a_graph_passed_to_a_function_reads_its_callers_names():
    choice = make_node("If", ["go"], ["y"])
    for name in ("then_branch", "else_branch"):
        choice.attribute.add(name=name, ref_attr_name="branch", type=AttributeProto.GRAPH)
    branch = graph([make_node("Abs", ["x"], ["b"])], outputs=["b"])
    call = make_node("F", ["other", "go"], ["y"], domain="local", branch=branch)
    inputs = {"x": f32([-1]), "other": f32([-2]), "go": np.array(True)}
    model = model_of(graph([call], inputs), functions=[function_of(choice, attributes=["branch"])])
    assert run(model, inputs)[0].tolist() == [1]


def test_roi_align_obeys_an_attribute_from_a_later_opset():
    operands = (X, f32([[0, 1, 4, 5]]), ints(0))
    early = one_node("RoiAlign", *operands, coordinate_transformation_mode="half_pixel", opset=11)
    np.testing.assert_array_equal(run(early, X), run(one_node("RoiAlign", *operands), X))
