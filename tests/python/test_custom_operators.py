"""Operators that a Python program brings, in ONNX models."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.parser import parse_model

import skiff

X = np.float32([[-1, 2, 3], [4, -5, 6]])


def model_of(text):
    header = '<ir_version: 10, opset_import: ["": 17, "own": 1, "local": 1]>'
    return parse_model(header + text).SerializeToString()


def like_the_input(inputs, attributes):
    return [inputs[0]]


def shifted(inputs, attributes):
    return [inputs[0] + attributes["by"]]


SHIFT = skiff.CustomOperator("own.Shift", like_the_input, shifted)
SHIFTING = model_of("""g (float[N,3] x) => (float[N,3] y) {
    a = Relu(x)
    middle = own.Shift<by = 0.5>(a)
    y = Mul(middle, x)
}""")


def expected(x):
    return (np.maximum(x, 0) + 0.5) * x


def run(source, *operators, x=X, **options):
    predictor = skiff.Predictor(skiff.load(source, operators=operators), **options)
    return list(predictor.run(x).values())


def test_a_missing_operator_points_to_the_page_even_after_another_model_had_it():
    skiff.load(SHIFTING, operators=[SHIFT])
    with pytest.raises(skiff.Unsupported, match=r"lacks: own\.Shift.*docs/custom-operators\.md"):
        skiff.load(SHIFTING)


@pytest.mark.parametrize("device", ["cpu", "opencl", "reference"])
def test_it_runs_on_the_host_for_any_size(device):
    predictor = skiff.Predictor(skiff.load(SHIFTING, operators=[SHIFT]), device)
    for x in (X, X[:1], X[:0]):
        assert_array_equal(predictor.run(x)["y"], expected(x), strict=True)
    places = {node.name: node.device.partition(":")[0] for node in predictor.inspect(X).nodes}
    assert places == {"a": device, "middle": "cpu", "y": device}


def test_strict_refuses_to_leave_the_device():
    with pytest.raises(skiff.Unsupported, match=r"own\.Shift 'middle'.*runs on the host"):
        run(SHIFTING, SHIFT, device="opencl", strict=True)


def test_it_runs_in_functions_loops_and_branches():
    source = model_of("""g (float[N,3] x) => (float[N,3] y) {
        trips = Constant<value_int = 3>()
        y = Loop(trips, "", x) <body = b (int64 i, bool c, float[N,3] a) => (bool d, float[N,3] z) {
            d = Identity(c)
            odd = Cast<to = 9>(i)
            z = If(odd) <
                then_branch = t () => (float[N,3] p) { p = local.Move<step = 10.0>(a) },
                else_branch = e () => (float[N,3] q) { q = own.Shift<by = 1.0>(a) }>
        }>
    }
    <domain: "local", opset_import: ["own": 1]>
    Move<step>(u) => (v) { v = own.Shift<by: float = @step>(u) }""")
    assert_array_equal(run(source, SHIFT)[0], X + 21)
    packed = skiff.pack(skiff.load(source, operators=[SHIFT]))
    assert_array_equal(run(packed, SHIFT)[0], X + 21)


@pytest.mark.parametrize("packed", [False, True])
def test_it_gets_the_attributes_and_the_inputs_of_its_node(packed):
    source = model_of("""g (float16[N,3] x) => (float16[N,3] y, int64[1] n) {
        w = Constant<value = int32[2]{7, 8}>()
        y, n = own.All<i = 3, f = 0.5, s = "text", one = [4], fs = [1.5, 2.0], ss = ["a"],
                       t = uint8[1,2]{5, 6}>(x, "", w)
    }""")
    shapes, calls = [], []

    def shape(inputs, attributes):
        shapes.append(inputs)
        return [inputs[0], ("int64", [1]), (np.float32, ())]

    def kernel(inputs, attributes):
        calls.append((inputs, attributes))
        return [inputs[0][::-1], [len(inputs)], np.float32(0)]

    own = skiff.CustomOperator("own.All", shape, kernel)
    if packed:
        source = skiff.pack(skiff.load(source, operators=[own]))
    y, n = run(source, own, x=np.float16(X))
    assert_array_equal(y, np.float16(X)[::-1], strict=True)
    assert n.tolist() == [3]
    assert shapes == [[(np.float16, (rows, 3)), None, (np.int32, (2,))] for rows in (None, 2)]
    ((inputs, attributes),) = calls
    assert [x if x is None else x.tolist() for x in inputs] == [X.tolist(), None, [7, 8]]
    assert attributes["t"].dtype == np.uint8
    plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in attributes.items()}
    assert plain == {
        "i": 3,
        "f": 0.5,
        "s": "text",
        "one": [4],
        "fs": [1.5, 2],
        "ss": ["a"],
        "t": [[5, 6]],
    }


def test_the_data_may_decide_a_size():
    source = model_of("g (float[N,3] x) => (float[K] y) { p = own.Positive(x) y = Sqrt(p) }")
    own = skiff.CustomOperator(
        "own.Positive", lambda *_: [(np.float32, [None])], lambda x, _: [x[0][x[0] > 0]]
    )
    predictor = skiff.Predictor(skiff.load(source, operators=[own]))
    for x in (X, -X, 0 * X):
        assert_allclose(predictor.run(x)["y"], np.sqrt(x[x > 0]), rtol=1e-6)


def test_one_without_inputs_runs_each_time():
    source = model_of("g () => (int64 y) { y = own.Count() }")
    numbers = iter(range(9))
    own = skiff.CustomOperator("own.Count", lambda *_: [(int, ())], lambda *_: [next(numbers)])
    predictor = skiff.Predictor(skiff.load(source, operators=[own]))
    assert [predictor.run({})["y"] for _ in range(3)] == [0, 1, 2]


def test_it_takes_the_place_of_a_built_in_one():
    own = skiff.CustomOperator("Relu", like_the_input, lambda x, _: x)
    assert_array_equal(run(SHIFTING, own, SHIFT)[0], (X + 0.5) * X)


def write_the_input(inputs, attributes):
    inputs[0][0] = 0


@pytest.mark.parametrize(
    ("shape", "kernel", "message"),
    [
        (lambda x, _: [(x[0].dtype, (x[0].shape[0] + 1, 3))], shifted, "shape function.*TypeError"),
        (lambda *_: [], shifted, "1 outputs, but its shape function gave 0"),
        (lambda x, _: x[0], shifted, "must return a list"),
        (lambda *_: [(np.float32, (-2, 3))], shifted, "negative size"),
        (lambda *_: [(np.complex64, None)], shifted, "complex64"),
        (like_the_input, lambda x, _: [x[0][:1]], r"gave float32\[1,3\].*float32\[2,3\]"),
        (like_the_input, lambda x, _: [np.float64(x[0])], "gave float64"),
        (like_the_input, lambda x, _: x + x, "kernel gave 2 outputs"),
        (like_the_input, lambda x, _: x[0], "must return a list"),
        (like_the_input, lambda x, _: [None], "output '0' holds object"),
        (like_the_input, write_the_input, "read-only"),
        (
            lambda x, _: [(x[0].dtype, (x[0].shape[0] or 1, 3))],
            shifted,
            r"float32\[1,3\] when the model was imported",
        ),
    ],
)
def test_a_mistake_names_the_node(shape, kernel, message):
    with pytest.raises(skiff.Error, match=f"Shift 'middle'.*{message}"):
        run(SHIFTING, skiff.CustomOperator("own.Shift", shape, kernel))


def test_an_exception_is_the_cause_and_the_predictor_goes_on():
    raised = [KeyboardInterrupt(), ValueError("100% wrong")]

    def kernel(inputs, attributes):
        if raised:
            raise raised.pop()
        return shifted(inputs, attributes)

    own = skiff.CustomOperator("own.Shift", like_the_input, kernel)
    predictor = skiff.Predictor(skiff.load(SHIFTING, operators=[own]))
    with pytest.raises(skiff.Error, match="its kernel failed: ValueError: 100% wrong") as caught:
        predictor.run(X)
    assert isinstance(caught.value.__cause__, ValueError)
    with pytest.raises(KeyboardInterrupt):
        predictor.run(X)
    assert_array_equal(predictor.run(X)["y"], expected(X))


def test_two_of_one_name_are_refused():
    with pytest.raises(skiff.Error, match=r"two custom operators are named 'own\.Shift'"):
        skiff.load(SHIFTING, operators=[SHIFT, SHIFT])


def test_threads_share_a_model_and_a_predictor():
    model = skiff.load(SHIFTING, operators=[SHIFT])
    shared = skiff.Predictor(model, threads=1)

    def work(number):
        predictors, x = (shared, skiff.Predictor(model, threads=1)), X * number
        return all((p.run(x)["y"] == expected(x)).all() for _ in range(20) for p in predictors)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_a_packed_model_asks_for_its_operator_and_a_pickle_brings_it():
    model = skiff.load(SHIFTING, operators=[SHIFT])
    with pytest.raises(skiff.Unsupported, match=r"needs the custom operator 'own\.Shift' again"):
        skiff.load(skiff.pack(model))
    copy = pickle.loads(pickle.dumps(skiff.Predictor(model)))
    assert_array_equal(copy.run(X)["y"], expected(X))


def test_the_functions_live_as_long_as_the_model():
    own = skiff.CustomOperator("own.Shift", like_the_input, shifted)
    predictor, alive = skiff.Predictor(skiff.load(SHIFTING, operators=[own])), weakref.ref(own)
    del own
    assert_array_equal(predictor.run(X)["y"], expected(X))
    del predictor
    gc.collect()
    assert alive() is None
