"""Sequences whose length, or a position in which, only a run tells."""

import numpy as np
import pytest
from onnx.parser import parse_graph
from onnx_graphs import assert_close, floats, ints, model_of, run_peer

import skiff

X = floats(5, 4)


def agree(text, *feeds, device="cpu"):
    """One predictor takes all the feeds, and so does one of the packed model."""
    model = model_of(parse_graph(text))
    loaded = skiff.load(model.SerializeToString())
    predictors = [skiff.Predictor(m, device, "fp32") for m in (loaded, skiff.pack(loaded))]
    for feed in feeds:
        arrays = {name: np.asarray(value) for name, value in feed.items()}
        expected = run_peer(model, arrays)
        for predictor in predictors:
            assert_close(list(predictor.run(arrays).values()), expected, 1e-5)


def fails(text, match, **feed):
    predictor = skiff.Predictor(model_of(parse_graph(text)).SerializeToString())
    with pytest.raises(skiff.Error, match=match):
        predictor.run({name: np.asarray(value) for name, value in feed.items()})


PICK = """g (float[N,M] x, int64 i) => (y, n) {{
    parts = SplitToSequence<axis={}, keepdims={}>(x)
    y = SequenceAt(parts, i)
    n = SequenceLength(parts)
}}"""


@pytest.mark.parametrize(("axis", "keepdims"), [(0, 0), (0, 1), (-1, 0)])
def test_a_free_axis_splits(axis, keepdims):
    feeds = [{"x": X, "i": 3}, {"x": X, "i": -4}, {"x": floats(2, 7), "i": 1}]
    agree(PICK.format(axis, keepdims), *feeds)


@pytest.mark.parametrize("position", [5, -6])
def test_a_position_outside_the_sequence_is_an_error(position):
    fails(PICK.format(0, 0), "'y'", x=X, i=position)


REJOIN = """g (float[N,4] x, int64{} sizes) => (y) {{
    parts = SplitToSequence(x, sizes)
    soft = SequenceMap(parts, x, parts)
        <body = b (float[?,4] p, float[?,4] all, float[?,4] q) => (float[4,?] r) {{
            s = Softmax<axis=0>(p)
            top = ReduceMax(all)
            sum = Sum(s, q, top)
            r = Transpose(sum)
        }}>
    y = ConcatFromSequence<axis=-1>(soft)
}}"""


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_parts_of_different_sizes_are_mapped_and_joined(device):
    feeds = [{"x": X, "sizes": sizes} for sizes in (ints(2, 3), ints(1, 3, 1), ints(5))]
    agree(REJOIN.format("[K]"), *feeds, device=device)


def test_one_size_leaves_a_shorter_last_part():
    agree(REJOIN.format(""), {"x": X, "sizes": 2}, {"x": X, "sizes": 9})


@pytest.mark.parametrize("sizes", [ints(2, 2), ints(3, 3), ints(6, -1)])
def test_sizes_must_add_up(sizes):
    fails(REJOIN.format("[K]"), "'parts'", x=X, sizes=sizes)


EDIT = """g (float[5,4] x, int64 to, int64 from, int64 i) => (y, n) {
    total = ReduceSum<keepdims=0>(x)
    cube = Constant<value=float[1,0,2]{}>()
    given = SequenceConstruct(x, total, cube)
    flat = ReduceMax<axes=[0], keepdims=0>(x)
    longer = SequenceInsert(given, flat, to)
    shorter = SequenceErase(longer, from)
    y = SequenceAt(shorter, i)
    n = SequenceLength(shorter)
}"""


def test_tensors_of_any_rank_are_inserted_and_erased_anywhere():
    edits = [(0, 1), (3, 0), (-1, -1), (-3, 2)]
    agree(EDIT, *({"x": X, "to": a, "from": b, "i": i} for a, b in edits for i in range(3)))


@pytest.mark.parametrize(("to", "start"), [(4, 0), (-4, 0), (0, 4), (0, -5)])
def test_an_edit_outside_the_sequence_is_an_error(to, start):
    fails(EDIT, "'longer'|'shorter'", x=X, to=to, i=0, **{"from": start})


GROW = """g (float[N,4] x, int64 trips) => (y, n, total, counts) {{
    empty = SequenceEmpty()
    start = SequenceInsert(empty, x)
    zero = Constant<value_float=0.0>()
    go = Constant<value=bool{{1}}>()
    full, total, counts = Loop(trips, go, {}, zero)
        <body = b (int64 i, bool c, seq(float) s, float t) => (bool on, next, float u, int64 k) {{
            on = Identity(c)
            first = Constant<value_ints=[0]>()
            end = Unsqueeze(i, first)
            k = Neg(i)
            {}
            sum = ReduceSum<keepdims=0>(rows)
            u = Add(t, sum)
        }}>
    last = SequenceInsert(full, x)
    y = ConcatFromSequence<axis=0>(last)
    n = SequenceLength(full)
}}"""
STEPS = {
    "appends": "rows = Slice(x, first, end) next = SequenceInsert(s, rows)",
    "prepends": """rows = Slice(x, first, end) front = Constant<value_int=0>()
        next = SequenceInsert(s, rows, front)""",
    "reads": """grown = SequenceInsert(s, x) before = SequenceAt(grown, i) rows = Tanh(before)
        next = SequenceInsert(grown, rows)""",
}


@pytest.mark.parametrize("start", ["empty", "start"])
@pytest.mark.parametrize("step", STEPS)
def test_a_loop_grows_a_sequence(step, start):
    agree(GROW.format(start, STEPS[step]), *({"x": X, "trips": trips} for trips in (4, 1)))


def test_a_loop_without_trips_leaves_its_sequence():
    text = GROW.format("start", STEPS["appends"]).replace("total, counts) {", "total) {")
    agree(text, {"x": X, "trips": 0})


def test_a_loop_that_only_appends_does_not_copy_its_sequence():
    model = model_of(parse_graph(GROW.format("start", STEPS["appends"])))
    predictor = skiff.Predictor(model.SerializeToString())

    def moved(trips):
        return sum(step.bytes for step in predictor.profile({"x": X, "trips": np.array(trips)}))

    assert moved(200) < 2.2 * moved(100)


def test_branches_give_sequences():
    text = """g (float[N,4] x, bool which) => (y) {
        parts = If(which) <
            then_branch = a () => (seq(float) rows) { rows = SplitToSequence(x) },
            else_branch = b () => (seq(float) both) { both = SequenceConstruct(x, x) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(parts)
    }"""
    agree(text, {"x": X, "which": True}, {"x": X, "which": False})


def test_mapped_sequences_must_have_one_length():
    text = """g (float[N] a, float[M] b) => (y) {
        p = SplitToSequence(a)
        q = SplitToSequence(b)
        sums = SequenceMap(p, q)
            <body = f (float[1] u, float[1] v) => (float[1] w) { w = Add(u, v) }>
        y = ConcatFromSequence<axis=0>(sums)
    }"""
    agree(text, {"a": floats(3), "b": floats(3)})
    fails(text, "'sums'", a=floats(3), b=floats(4))
