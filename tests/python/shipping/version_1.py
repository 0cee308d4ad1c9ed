"""The models in the kept files of version 1. Those files are never written again."""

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


def counted_body():
    value = helper.make_tensor_value_info
    inputs = [value("trip", TensorProto.INT64, []), value("go", TensorProto.BOOL, [])]
    inputs.append(value("before", TensorProto.FLOAT, None))
    outputs = [value("again", TensorProto.BOOL, [])]
    outputs += [value(name, TensorProto.FLOAT, None) for name in ("after", "seen")]
    nodes = [
        helper.make_node("Identity", ["go"], ["again"]),
        helper.make_node("Sin", ["before"], ["after"]),
        helper.make_node("Neg", ["before"], ["seen"]),
    ]
    return helper.make_graph(nodes, "body", inputs, outputs)


def every_operator():
    """With source(), every operator of version 1, mostly with other than default attributes."""
    nodes, constants = [], {}

    def add(operator, *operands, results=1, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                constants[f"c{len(constants)}"] = np.asarray(operand)
            names.append(operand if isinstance(operand, str) else list(constants)[-1])
        outputs = [f"{operator}{len(nodes)}.{i}" for i in range(results)]
        nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0]

    x, real = "image", np.float32
    add("Conv", x, steps(3, 1, 2, 3), group=3, strides=[1, 2], auto_pad="SAME_LOWER")
    add("Conv", x, steps(2, 3, 2, 2), steps(1, 2)[0], dilations=[2, 1], pads=[0, 1, 2, 0])
    add("ConvTranspose", x, steps(3, 1, 3, 3), strides=[2, 2], output_padding=[1, 0], group=3)
    add("MatMul", x, steps(8, 2))
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1]}
    add("AveragePool", x, count_include_pad=1, **window)
    add("MaxPool", x, results=2, ceil_mode=1, **window)
    for mode, transform, attributes in (
        ("nearest", "asymmetric", {"nearest_mode": "ceil"}),
        ("linear", "align_corners", {}),
        ("cubic", "pytorch_half_pixel", {"cubic_coeff_a": -0.5, "exclude_outside": 1}),
    ):
        attributes |= {"mode": mode, "coordinate_transformation_mode": transform}
        add("Resize", x, "", "", [1, 3, 5, 11], **attributes)
    add("GridSample", x, steps(1, 2, 3, 2) * 2, padding_mode="reflection", align_corners=1)
    add("GridSample", x, steps(1, 2, 3, 2) * 2, padding_mode="border", mode="nearest")
    for kind in "Mean", "Max", "Min", "Prod":
        add("Reduce" + kind, x, axes=[1, -1], keepdims=0)
    add("ReduceSum", x, [2])
    whole = add("Cast", add("Mul", x, real(3)), to=TensorProto.INT32)
    add("ArgMax", add("Floor", x), axis=3, select_last_index=1)
    add("ArgMin", x, axis=1, keepdims=0)
    add("CumSum", x, 2, exclusive=1, reverse=1)
    add("LogSoftmax", x, axis=1)
    add("LayerNormalization", x, steps(6, 8), steps(6, 8), axis=2, epsilon=0.1)
    functions = "Abs Sign Ceil Round Exp Cos Tan Asin Acos Atan Sinh Cosh Asinh Erf"
    for function in functions.split():
        add(function, x)
    add("Sqrt", add("Log", add("Add", add("Softplus", x), real(1))))
    add("Pow", add("Sigmoid", x), add("Div", x, real(3)))
    add("Mod", whole, np.int32(-2))
    add("Mod", x, real(0.3), fmod=1)
    add("Where", add("Xor", add("Less", x, real(0)), add("Equal", whole, np.int32(1))), x, real(7))
    add("DequantizeLinear", add("QuantizeLinear", x, real(0.005), np.uint8(100)), real(2))
    rows = add("Reshape", x, [0, -1, 8])
    add("Unsqueeze", add("Squeeze", rows, [0]), [-1])
    add("Flatten", x, axis=3)
    sequence = add("Transpose", rows, perm=[1, 0, 2])
    add("Concat", add("Slice", x, [-1], [1], [3], [-2]), x, axis=3)
    for mode in "constant", "edge":
        add("Pad", x, [0, 0, 1, -1, 0, 0, 0, 2], real(5), mode=mode)
    add("Expand", x, [2, 1, 1, 1])
    add("Gather", x, [-1, 2], axis=2)
    add("GatherElements", x, [[[[7, 0]]]], axis=3)
    add("GatherND", x, [[[2, 5]]], batch_dims=1)
    add("ScatterElements", x, [[[[2, 1]]]], real([[[[3, 4]]]]), axis=1, reduction="mul")
    add("ScatterND", x, [[0, 1, 2, 3]], real([9]), reduction="add")
    add("Range", 0, add("Gather", add("Shape", x), 3), 3)
    add("TopK", x, [2], results=2, axis=2, largest=0)
    add("NonZero", whole)
    boxes = add("Reshape", add("Abs", x), [1, -1, 4])
    scores = add("Slice", add("Reshape", x, [1, 4, -1]), [0], [2], [1])
    add("NonMaxSuppression", boxes, scores, [5], real([0.2]), real([0.1]), center_point_box=1)
    bins = {"output_height": 2, "output_width": 3, "sampling_ratio": 2, "spatial_scale": 0.5}
    add("RoiAlign", x, real([[1, 2, 12, 9]]), [0], **bins)

    def recurrent(operator, gates, directions, **attributes):
        weights = steps(directions, gates * 2, 8), steps(directions, gates * 2, 2)
        add(operator, sequence, *weights, steps(directions, gates * 4), hidden_size=2, **attributes)

    recurrent("RNN", 1, 1, activations=["Sigmoid"], direction="reverse")
    recurrent("GRU", 3, 1, linear_before_reset=1, clip=0.5)
    recurrent("LSTM", 4, 2, direction="bidirectional", results=3)
    add("Loop", 3, True, rows, results=2, body=counted_body())

    model = make_model(nodes, {x: [1, 3, None, None]}, {}, constants)
    for node in nodes:
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, node.output))
    model.ir_version = 8
    return model
