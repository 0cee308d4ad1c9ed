"""Graphs within graphs: If, Loop, Scan, functions and sequences."""

import numpy as np
import pytest
from onnx import AttributeProto, helper
from onnx.helper import make_node
from onnx.parser import parse_graph
from onnx_graphs import assert_agrees, floats, graph, model_of, run

import skiff

X = floats(3, 4)


def parsed(text):
    return model_of(parse_graph(text))


def function(name, nodes, inputs=("x",), **keywords):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["y"], nodes, opsets, **keywords)


def call(name, x="x", y="y", **attributes):
    return make_node(name, [x], [y], domain="local", **attributes)


@pytest.mark.parametrize("sign", [1, -1])
def test_branches_may_differ_in_rank(sign):
    model = parsed("""g (float[N,M] x) => (y) {
        sum = ReduceSum<keepdims=0>(x)
        zero = Constant<value_float=0.0>()
        positive = Greater(sum, zero)
        picked = If(positive) <
            then_branch = t () => (a) { a = ReduceMax<axes=[0], keepdims=0>(x) },
            else_branch = e () => (b) { b = Neg(x) }>
        y = Softmax(picked)
    }""")
    assert_agrees(model, {"x": np.abs(X) * sign})


def test_a_body_may_list_its_weights_among_its_inputs():
    model = parsed("""g (float[3,4] x) => (y) {
        trips = Constant<value_int=3>()
        y = Loop(trips, "", x) <body = b (int64 i, bool go, float[3,4] a, float two) => (go, twice)
            <float two = {2}> { twice = Mul(a, two) }>
    }""")
    np.testing.assert_array_equal(run(model, X)[0], X * 8)


def test_a_branch_that_is_not_taken_may_be_invalid():
    """PyTorch writes squeeze(axis) like this when it does not know the axis's size."""
    model = parsed("""g (float[N,M] x) => (y) {
        one = Constant<value_ints=[1]>()
        size = Shape<start=1>(x)
        single = Equal(size, one)
        y = If(single) <
            then_branch = t () => (a) { a = Squeeze(x, one) },
            else_branch = e () => (b) { b = Identity(x) }>
    }""")
    for x in (floats(3, 1), X):
        assert_agrees(model, {"x": x})


@pytest.mark.parametrize("limit", [0, 1, 4, 50])
def test_a_loop_that_grows_its_value_and_stops_early(limit):
    model = parsed("""g (float[N,4] x, int64 limit) => (y, sums) {
        start = Constant<value=bool{1}>()
        y, sums = Loop(limit, start, x) <body = b (int64 i, bool c, float[?,4] v)
                => (bool go, float[?,4] next, float[4] sum) {
            scale = Cast<to=1>(i)
            row = Mul(x, scale)
            next = Concat<axis=0>(v, row)
            axis = Constant<value_ints=[0]>()
            sum = ReduceSum<keepdims=0>(next, axis)
            size = Size(next)
            most = Constant<value_int=80>()
            go = Less(size, most)
        }>
    }""")
    assert_agrees(model, {"x": X, "limit": np.array(limit)})


def test_scan_along_other_axes_and_backwards():
    model = parsed("""g (float[3] state, float[3,T] x, float[T,3] z) => (last, y) {
        last, y = Scan(state, x, z) <num_scan_inputs=2, scan_input_axes=[-1, 0],
                scan_input_directions=[1, 0], scan_output_axes=[1], scan_output_directions=[1],
                body = b (float[3] s, float[3] a, float[3] b) => (float[3] next, float[3] out) {
            product = Mul(s, a)
            next = Add(product, b)
            out = Tanh(next)
        }>
    }""")
    assert_agrees(model, {"state": floats(3), "x": X, "z": floats(4, 3)})


APPENDING = """g (float[3,4] x, int64 given) => (y) {{
    three = Constant<value_int=3>()
    start = Constant<value=bool{{1}}>()
    empty = SequenceEmpty()
    rows = SplitToSequence<keepdims=0>(x)
    full = Loop({}, start, empty) <body = b (int64 i, bool c, seq(float) s) => (bool go, next) {{
        go = Identity(c)
        row = SequenceAt(rows, i)
        root = Abs(row)
        next = SequenceInsert(s, root)
    }}>
    y = ConcatFromSequence<axis=1, new_axis=1>(full)
}}"""


def test_a_loop_may_append_to_a_sequence():
    assert_agrees(parsed(APPENDING.format("three")), {"x": X, "given": np.array(0)})


@pytest.mark.parametrize("trips", [1, 3])
def test_a_loop_may_append_as_often_as_an_input_says(trips):
    assert_agrees(parsed(APPENDING.format("given")), {"x": X, "given": np.array(trips)})


def test_sequence_map():
    model = parsed("""g (float[3,4] x) => (y) {
        sizes = Constant<value_ints=[1, 2]>()
        parts = SplitToSequence(x, sizes)
        sums = SequenceMap(parts, parts) <body = b (float[?,4] p, float[?,4] q) => (float[?,4] r) {
            soft = Softmax<axis=0>(p)
            r = Add(soft, q)
        }>
        y = ConcatFromSequence<axis=0>(sums)
    }""")
    assert_agrees(model, {"x": X})


def test_functions_pass_attributes_and_have_defaults():
    def referring(node, name, reference):
        node.attribute.append(
            AttributeProto(name=name, ref_attr_name=reference, type=AttributeProto.FLOAT)
        )
        return node

    inner = function(
        "Inner",
        [referring(make_node("LeakyRelu", ["x"], ["y"]), "alpha", "slope")],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    outer = function("Outer", [referring(call("Inner"), "slope", "given")], attributes=["given"])
    nodes = [call("Outer", y="a", given=0.25), call("Outer", y="b")]
    model = model_of(graph(nodes, {"x": X}, ["a", "b"]), functions=[inner, outer])
    a, b = run(model, X)
    np.testing.assert_array_equal(a, np.maximum(X, X * 0.25))
    np.testing.assert_array_equal(b, np.maximum(X, X * 0.5))


def test_a_function_that_calls_itself_is_refused():
    model = model_of(graph([call("F")], {"x": X}), functions=[function("F", [call("F")])])
    with pytest.raises(skiff.Error, match="nested more than"):
        run(model, X)


def test_functions_that_expand_without_end_are_refused():
    functions = [function("F0", [make_node("Identity", ["x"], ["y"])])]
    for i in range(1, 30):
        functions.append(function(f"F{i}", [call(f"F{i - 1}", y="t"), call(f"F{i - 1}", x="t")]))
    with pytest.raises(skiff.Error, match="expand to more than"):
        run(model_of(graph([call("F29")], {"x": X}), functions=functions), X)


def test_unknown_operators_are_listed_at_once_wherever_they_are():
    branch = graph([make_node("Zig", ["x"], ["y"])])
    nodes = [
        make_node("If", ["x"], ["a"], then_branch=branch, else_branch=branch),
        make_node("Zag", ["a"], ["b"], domain="com.example"),
        call("F", x="b"),
    ]
    functions = [function("F", [call("Zog")]), function("Unused", [call("Harmless")])]
    with pytest.raises(
        skiff.Unsupported, match=r": Zig \(2 nodes\), com.example.Zag, local.Zog\. To add"
    ):
        run(model_of(graph(nodes, {"x": X}), functions=functions), X)
