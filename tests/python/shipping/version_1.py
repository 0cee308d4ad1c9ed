"""The model in the kept files of version 1. Those files are never written again."""

import numpy as np
from onnx import TensorProto, helper
from small_models import make_model

IMAGE = np.sin(np.arange(3 * 6 * 8, dtype=np.float32)).reshape(1, 3, 6, 8)


def steps(*shape):
    """Each row's largest is 127/128, so that int8 and fp16 both store them exactly."""
    values = (np.arange(np.prod(shape)) * 37 % 251 - 125).reshape(shape[0], -1)
    values[:, 0] = 127
    return np.float32(values / 128).reshape(shape)


def branch(operator):
    result = helper.make_tensor_value_info(operator, TensorProto.FLOAT, None)
    return helper.make_graph(
        [helper.make_node(operator, ["mean"], [operator])], operator, [], [result]
    )


def source():
    node = helper.make_node
    nodes = [
        node("Conv", ["image", "filters", "bias"], ["sum"], "conv", pads=[1, 0, 1, 1]),
        node("HardSwish", ["sum"], ["active"]),
        node("MaxPool", ["active"], ["pool"], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        node("Resize", ["pool", "", "scales"], ["large"], mode="linear"),
        node("Pad", ["large", "pads"], ["padded"], mode="reflect"),
        node("QuantizeLinear", ["image", "step", "zero"], ["levels"]),
        node("DequantizeLinear", ["levels", "step", "zero"], ["rounded"]),
        node("ReduceMean", ["padded"], ["mean"], axes=[2, 3], keepdims=0),
        node("ReduceMax", ["image"], ["most"], keepdims=0),
        node("Greater", ["most", "step"], ["bright"]),
        node("If", ["bright"], ["either"], then_branch=branch("Tanh"), else_branch=branch("Neg")),
        node("MatMul", ["either", "matrix"], ["logits"]),
        node("Softmax", ["logits"], ["scores"]),
        node("TopK", ["scores", "two"], ["best", "classes"]),
        node("Transpose", ["rounded"], ["pixels"], perm=[0, 2, 3, 1]),
    ]
    constants = {
        "filters": steps(40, 3, 3, 3),
        "bias": steps(1, 40)[0],
        "scales": np.float32([1, 1, 2, 1.5]),
        "pads": np.int64([0, 0, 1, 0, 0, 0, 0, 2]),
        "step": np.float32(0.03),
        "zero": np.int8(3),
        "matrix": steps(40, 5),
        "two": np.int64([2]),
    }
    outputs = {"scores": [None, 5], "best": [None, 2], "pixels": [None] * 4}
    model = make_model(nodes, {"image": ["batch", 3, "height", "width"]}, outputs, constants)
    model.ir_version = 8
    helper.set_model_props(model, {"author": "Skiff's tests"})
    return model
