"""The benchmark frees a converted model of stray transposes, and changes none of its answers."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench import litert
from bench.litert.graph import Graph, Op
from bench.runners import Job
from bench.runners.litert import Session

PICTURE = np.random.default_rng(0).normal(0, 3, (1, 6, 2, 5)).astype(np.float32)


def graph_of_one_input(path):
    """The input is tensor 0, with its channels last."""
    ends = np.int32([0])
    main = schema.SubGraphT([schema.TensorT([1, 2, 5, 6], name="x")], ends, ends, [])
    model = schema.ModelT(3, [], [main], buffers=[schema.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return Graph(path)


def write_as_onnx2tf_would(path):
    graph = graph_of_one_input(path)

    def add(name, inputs, options=None, channels=6, results=1):
        outputs = [graph.add_tensor([1, channels, 2, 5], 0) for _ in range(results)]
        graph.ops.append(Op(name, inputs, outputs, options))
        return outputs

    def floats(values):
        return graph.add_constant(values, "float32")

    graph.ops.append(graph.transpose(0, [0, 3, 1, 2]))
    x = graph.ops[0].outputs
    gate = add("ADD", [*add("MUL", [*x, floats([1 / 6])]), floats([0.5])])
    x = add("MUL", [*x, *add("RELU_0_TO_1", gate)])
    x = add("ADD", [*x, floats(np.arange(6).reshape(6, 1, 1) / 10)])
    left, right = add("SPLIT", [graph.add_constant([1]), *x], schema.SplitOptionsT(2), 3, 2)
    x = add(
        "CONCATENATION",
        [right, *add("RELU_0_TO_1", [left], channels=3)],
        schema.ConcatenationOptionsT(1),
    )
    x = add("GATHER", [*x, graph.add_constant([0, 3, 1, 4, 2, 5])], schema.GatherOptionsT(1))
    bounds = [graph.add_constant([0, 1, 0, 0]), graph.add_constant([-1, 4, -1, -1])]
    graph.outputs = add("SLICE", [*x, *bounds], channels=4)
    graph.save(path)


def answer(path):
    job = Job(str(path), 1, {"output_shapes": [[1, 4, 2, 5]]}, [{"x": PICTURE}], ["y"])
    session = Session(job)
    return session.read(session.run(job.feeds[0]))[0]


def test_only_the_shuffle_is_left_to_transpose(tmp_path):
    rough, tidy = tmp_path / "rough.tflite", tmp_path / "tidy.tflite"
    write_as_onnx2tf_would(rough)
    litert.tidy(rough, tidy)
    assert " ".join(op.name for op in Graph(tidy).ops) == (
        "HARD_SWISH ADD SPLIT RELU MINIMUM CONCATENATION RESHAPE TRANSPOSE RESHAPE SLICE"
    )
    np.testing.assert_allclose(answer(tidy), answer(rough), atol=1e-6)
