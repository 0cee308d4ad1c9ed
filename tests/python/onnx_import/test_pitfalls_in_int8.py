"""The operators of test_pitfalls.py between two layers in integers, on the CPU and the FPGA."""

import numpy as np
import pytest
from onnx import helper
from onnx_graphs import assert_close, floats, graph, ints, model_of, run

import skiff

HALVING = {"strides": [2, 2]}
DOUBLING = {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1], "output_shape": [10, 10]}
POOL = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
WIDER = [None, None, ints(1, 3, 1, 64)]
FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}

# The input's channels, height and width, the operator, its constants and its attributes.
CASES = {
    "3x3": ((6, 8, 8), "Conv", [floats(6, 1, 3, 3)], {"pads": [0, 0, 1, 1], **HALVING}),
    "5x5": ((6, 8, 8), "Conv", [floats(6, 1, 5, 5)], {"pads": [1, 1, 2, 2], **HALVING}),
    "dilated": ((6, 8, 8), "Conv", [floats(6, 1, 3, 3)], {"dilations": [1, 2]}),
    "transposed": ((3, 5, 5), "ConvTranspose", [floats(3, 3, 3, 3)], DOUBLING),
    "in groups": ((3, 5, 5), "ConvTranspose", [floats(3, 1, 3, 3)], {"group": 3, **DOUBLING}),
    "86 to 256": ((1, 86, 86), "Resize", [None, None, ints(1, 1, 256, 256)], {"mode": "linear"}),
    "half pixel": ((3, 1, 26), "Resize", WIDER, {"nearest_mode": "round_prefer_ceil"}),
    "asymmetric": ((3, 1, 26), "Resize", WIDER, FLOOR),
    "average": ((1, 5, 5), "AveragePool", [], POOL),
    "maximum": ((1, 5, 5), "MaxPool", [], POOL),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.full] * (name == "86 to 256")) for name in CASES]
)
def test_between_two_layers_in_integers(name, tmp_path):
    shape, operator, operands, attributes = CASES[name]
    channels, x = shape[0], floats(1, *shape)
    if operator == "Conv":
        attributes = {"group": channels, **attributes}
    constants = {f"c{i}": value for i, value in enumerate(operands) if value is not None}
    names = ["" if value is None else f"c{i}" for i, value in enumerate(operands)]
    constants["mix"] = (np.eye(channels, dtype=np.float32) + 0.1)[..., None, None]
    nodes = [
        helper.make_node("Conv", ["x", "mix"], ["a"]),
        helper.make_node(operator, ["a", *names], ["b"], **attributes),
        helper.make_node("Conv", ["b", "mix"], ["y"]),
    ]
    model, file = model_of(graph(nodes, {"x": x}, constants=constants)), tmp_path / "int8.onnx"
    report = skiff.quantize(model.SerializeToString(), [x], file, method="min-max", progress=False)
    assert {layer.precision for layer in report.layers} == {"int8"}

    on_cpu = skiff.Predictor(file, precision="int8").run(x)["y"]
    assert_close([on_cpu], run(model, x, "reference"), 0.03)
    on_fpga = skiff.Predictor(file, "fpga:sim", fpga_configuration="small").run(x)["y"]
    assert_close([on_fpga], [on_cpu], 1e-6)
