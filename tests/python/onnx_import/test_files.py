"""ONNX files as users have them: every way of storing a weight, and every way of being broken."""

import contextlib
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_graphs import assert_agrees, floats, graph, ints, model_of, one_node, run

import skiff

X = floats(1, 3, 6, 6)
WEIGHTS = floats(4, 3, 3, 3)


def load(model):
    return skiff.load(model.SerializeToString())


def constant_model(tensor):
    model = model_of(graph([make_node("Identity", [tensor.name], ["y"])]))
    model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("element", [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16])
def test_weights_of_each_type_and_field(element, raw):
    values = ints(0, 1, -3, 100, -(2**40) - 1 if element in (7, 13) else 7)
    values = values.astype(helper.tensor_dtype_to_np_dtype(element))
    tensor = helper.make_tensor("w", element, [5], values.tobytes() if raw else values, raw)
    (y,) = run(constant_model(tensor), {})
    assert (y.dtype, y.tobytes()) == (values.dtype, values.tobytes())


@pytest.mark.parametrize("indices", [ints(1, 5), ints(0, 1, 1, 2).reshape(2, 2)])
def test_sparse_weights(indices):
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3])
    model = model_of(graph([make_node("Identity", ["w"], ["y"])]))
    model.graph.sparse_initializer.append(sparse)
    assert run(model, {})[0].tolist() == [[0, 7, 0], [0, 0, 8]]
    model.graph.sparse_initializer[0].dims[1] = 2
    with pytest.raises(skiff.Error, match="'w' has index"):
        load(model)


@pytest.mark.parametrize("dims", [[5], [3], [-4], [2**62, 4], [2**40]])
def test_a_weight_must_fill_its_shape(dims):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, raw_data=bytes(16))
    with pytest.raises(skiff.Error, match="tensor 'w'"):
        load(constant_model(tensor))


def test_nodes_may_come_before_those_that_they_read():
    # The branch takes "a" from around it, and has a "y" of its own.
    branch = graph([make_node("Neg", ["a"], ["y"]), make_node("Abs", ["y"], ["z"])], outputs="z")
    nodes = [
        make_node("If", ["yes"], ["b"], then_branch=branch, else_branch=branch),
        make_node("Add", ["b", "c"], ["y"]),
        make_node("Relu", ["a"], ["c"]),
        make_node("Sin", ["x"], ["a"]),
    ]
    [y] = run(model_of(graph(nodes, {"x": X}, constants={"yes": np.array(True)})), {"x": X})
    np.testing.assert_allclose(y, abs(np.sin(X)) + np.sin(X).clip(0), atol=1e-6)
    cycle = [make_node("Relu", ["a"], ["y"]), make_node("Add", ["x", "y"], ["a"])]
    with pytest.raises(skiff.Error, match="not an input, a weight or the output of an earlier"):
        load(model_of(graph(cycle, {"x": X})))


def test_inputs_outputs_and_metadata():
    model = one_node("Conv", X, WEIGHTS)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    model.graph.input[0].type.tensor_type.shape.dim[3].dim_value = -1
    model.graph.input.append(helper.make_tensor_value_info("c0", TensorProto.FLOAT, WEIGHTS.shape))
    model.graph.node[0].domain = model.opset_import[0].domain = "ai.onnx"
    helper.set_model_props(model, {"character": "一\n二"})
    loaded = load(model)
    assert [(x.name, tuple(x.shape)) for x in loaded.inputs] == [("x", (None, 3, 6, None))]
    assert [(y.name, tuple(y.shape)) for y in loaded.outputs] == [("y", (None, 4, 4, None))]
    assert (loaded.format, loaded.metadata) == ("onnx", {"character": "一\n二"})


def test_node_names_are_made_unique():
    names = ["a", "a", "a#2", ""]
    nodes = [make_node("Softmax", [f"v{i}"], [f"v{i + 1}"], name) for i, name in enumerate(names)]
    predictor = skiff.Predictor(load(model_of(graph(nodes, {"v0": X}, ["v4"]))), "reference")
    assert [node.name for node in predictor.inspect(X).nodes] == ["a", "a#2", "a#2#2", "v4"]


def test_a_value_that_nothing_makes_is_named():
    with pytest.raises(skiff.Error, match=r"Relu 'y'.*'ghost'"):
        load(model_of(graph([make_node("Relu", ["ghost"], ["y"])])))


def test_nesting_is_limited():
    def field(number, payload):
        size, prefix = len(payload), bytes([number << 3 | 2])
        while size >= 128:
            size, prefix = size >> 7, prefix + bytes([size & 127 | 128])
        return prefix + bytes([size]) + payload

    body = b""
    for _ in range(2000):
        body = field(1, field(5, field(6, body)))  # a node, its attribute, that one's graph
    with pytest.raises(skiff.Error, match="nested more than"):
        skiff.load(b"\x08\x08" + field(7, body))


def test_a_file_cut_anywhere_says_so():
    model = one_node("Conv", X, WEIGHTS)
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for size in range(2, len(whole)):
        with pytest.raises(skiff.Error, match="cut short"):
            skiff.load(whole[:size])


def test_a_damaged_file_runs_or_raises_error():
    nodes = [
        make_node("Conv", ["x", "w"], ["a"], pads=[1, 1, 1, 1], strides=[1, 2], group=1),
        make_node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2], ceil_mode=1),
        make_node("Split", ["b"], ["c", "d"], axis=1),
        make_node("Einsum", ["c", "d"], ["e"], equation="ncij,nckj->nik"),
        make_node("Reshape", ["e", "shape"], ["y"]),
    ]
    constants = {"w": floats(2, 3, 1, 1), "shape": ints(1, -1)}
    whole = model_of(graph(nodes, {"x": X}, constants=constants)).SerializeToString()
    survivors = 0
    for position in range(len(whole)):
        for bit in (1, 4, 128):
            damaged = bytearray(whole)
            damaged[position] ^= bit
            with contextlib.suppress(skiff.Error):
                skiff.Predictor(bytes(damaged), threads=1).run(X)
                survivors += 1
    assert 0 < survivors < len(whole)


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my model"
    path.mkdir()
    (tmp_path / "my model's neighbour").write_bytes(WEIGHTS.tobytes())
    return path


def save_external(folder, **entries):
    model = one_node("Conv", X, WEIGHTS)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("one_file", [False, True])
def test_external_data_as_onnx_saves_it(folder, one_file, monkeypatch):
    onnx.save(
        one_node("Conv", X, WEIGHTS, floats(4)),
        folder / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
    )
    assert_agrees(folder / "model.onnx", {"x": X})
    monkeypatch.chdir(folder)
    assert_agrees("model.onnx", {"x": X})
    with pytest.raises(skiff.Error, match="load the model by its path"):
        skiff.load((folder / "model.onnx").read_bytes())


def test_external_data_in_a_hubs_cache(folder):
    (folder / "blob").write_bytes(WEIGHTS.tobytes())
    snapshot = folder.parent / "snapshot"
    snapshot.mkdir()
    (snapshot / "weights").symlink_to(folder / "blob")
    (snapshot / "model.onnx").symlink_to(save_external(folder, location="weights"))
    found = run(snapshot / "model.onnx", X)
    np.testing.assert_array_equal(found, run(one_node("Conv", X, WEIGHTS), X))


def test_external_data_may_be_linked_within_the_folder(folder):
    (folder / "parts").mkdir()
    (folder / "parts" / "weights").write_bytes(b"odd" + WEIGHTS.tobytes())
    (folder / "link").symlink_to("parts/weights")
    (folder.parent / "alias").symlink_to(folder)
    save_external(folder, location="link", offset=3)
    found = run(folder.parent / "alias" / "model.onnx", X)
    np.testing.assert_array_equal(found, run(one_node("Conv", X, WEIGHTS), X))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../my model's neighbour"}, "outside the model's folder"),
        ({"location": "file link"}, "outside the model's folder"),
        ({"location": "folder link/my model's neighbour"}, "outside the model's folder"),
        ({"location": "/weights"}, "absolute path"),
        ({"location": "absent"}, "'absent' is missing"),
        ({"location": "pipe"}, "'pipe' is missing"),
        ({}, "'' is missing"),
        ({"location": "weights", "offset": 1}, "cut short"),
        ({"location": "weights", "offset": 2**64 - 8}, "cut short"),
        ({"location": "weights", "offset": -1}, "not a count"),
        ({"location": "weights", "length": 8}, "needs 432 bytes"),
    ],
)
def test_bad_external_data(folder, entries, message):
    (folder / "weights").write_bytes(WEIGHTS.tobytes())
    (folder / "file link").symlink_to("../my model's neighbour")
    (folder / "folder link").symlink_to("..")
    os.mkfifo(folder / "pipe")
    with pytest.raises(skiff.Error, match=message):
        skiff.load(save_external(folder, **entries))
