"""Small files that stand for a great deal. Each opens in little memory, or is refused at once."""

import subprocess
import sys

import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_graphs import floats, graph, ints, model_of

COUNT = 1000
ELEMENTS = 1 << 18  # a MiB, so that a copy for each use would be a GiB
X = floats(1)
MEASURE = """
import re, sys, skiff
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
before, outcome = peak(), "opens"
try:
    skiff.load(sys.argv[1])
except skiff.Error as error:
    outcome = str(error)[-200:]
print(peak() - before, outcome)
"""


def summing(names):
    return model_of(graph([make_node("Sum", ["x", *names], ["y"])], {"x": X}))


def external(folder, place):
    (folder / "data").write_bytes(bytes(4 * (ELEMENTS + COUNT)))
    model = summing(f"w{i}" for i in range(COUNT))
    for i in range(COUNT):
        tensor = model.graph.initializer.add(
            name=f"w{i}", data_type=TensorProto.FLOAT, dims=[ELEMENTS], data_location="EXTERNAL"
        )
        for key, value in place(i).items():
            tensor.external_data.add(key=key, value=str(value))
    return model


def same_bytes(folder):
    return external(folder, lambda i: {"location": "./" * (i % 500) + "data"})


def overlapping_bytes(folder):
    return external(folder, lambda i: {"location": "data", "offset": 4 * i})


def sparse_weights(_):
    model = summing(f"w{i}" for i in range(COUNT))
    for i in range(COUNT):
        values, indices = numpy_helper.from_array(X, f"w{i}"), numpy_helper.from_array(ints(0))
        model.graph.sparse_initializer.append(
            helper.make_sparse_tensor(values, indices, [ELEMENTS])
        )
    return model


def tied_weights(_):
    nodes = [make_node("Gemm", [f"v{i}", "w"], [f"v{i + 1}"], transB=1) for i in range(COUNT)]
    return model_of(graph(nodes, {"v0": floats(1, 512)}, [f"v{COUNT}"], {"w": floats(512, 512)}))


def calling(nodes, calls=COUNT, name=""):
    function = helper.make_function(
        "local", "F", ["x"], ["y"], nodes, [helper.make_opsetid("", 17)]
    )
    chain = [make_node("F", [f"v{i}"], [f"v{i + 1}"], name, domain="local") for i in range(calls)]
    return model_of(graph(chain, {"v0": X}, [f"v{calls}"]), functions=[function])


def adding(**constant):
    return [make_node("Constant", [], ["w"], **constant), make_node("Add", ["x", "w"], ["y"])]


def tensor_in_a_function(_):
    return calling(adding(value=numpy_helper.from_array(floats(ELEMENTS))))


def list_in_a_function(_):
    return calling(adding(value_floats=[1.0] * ELEMENTS))


def tensor_in_a_branch_of_a_function(_):
    branch = graph(adding(value=numpy_helper.from_array(floats(ELEMENTS))))
    choice = make_node("If", ["go"], ["y"], then_branch=branch, else_branch=branch)
    size = make_node("ReduceMax", ["x"], ["most"])
    return calling([size, make_node("Cast", ["most"], ["go"], to=TensorProto.BOOL), choice])


def long_name_of_a_caller(_):
    names = ["x", *(f"t{i}" for i in range(COUNT)), "y"]
    nodes = [make_node("Neg", [names[i]], [names[i + 1]]) for i in range(COUNT + 1)]
    return calling(nodes, 1, "n" + "é" * (1 << 19))


def long_name_with_many_outputs(_):
    outputs = [f"y{i}" for i in range(COUNT)]
    node = make_node("Split", ["x"], outputs, "n" * (1 << 20))
    return model_of(graph([node], {"x": floats(COUNT)}, outputs))


def long_sequences(_):
    nodes = [make_node("SequenceConstruct", ["x"] * 4000, ["s"])]
    nodes += [make_node("SequenceErase", ["s"], [f"s{i}"]) for i in range(16 * COUNT)]
    return model_of(graph(nodes, {"x": X}, ["x"]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("make", "outcome"),
    [
        (same_bytes, "opens"),
        (tied_weights, "opens"),
        (tensor_in_a_function, "opens"),
        (long_name_of_a_caller, "opens"),
        (long_name_with_many_outputs, "opens"),
        (overlapping_bytes, "folded_bytes"),
        (sparse_weights, "folded_bytes"),
        (list_in_a_function, "folded_bytes"),
        (tensor_in_a_branch_of_a_function, "folded_bytes"),
        (long_sequences, "folded_bytes"),
    ],
)
def test_memory_keeps_in_step_with_the_file(make, outcome, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(make(tmp_path).SerializeToString())
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, path], text=True)
    assert outcome in printed
    assert int(printed.split()[0]) < 400  # MiB, with room for a sanitizer's own
