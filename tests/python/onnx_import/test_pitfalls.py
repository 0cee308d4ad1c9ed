"""Meanings of operators that other engines have got wrong, on every kind of device."""

import numpy as np
import pytest
from onnx import helper
from onnx_graphs import assert_agrees, floats, graph, ints, model_of, one_node, run

pytestmark = pytest.mark.parametrize("device", ["reference", "cpu", "opencl"])


@pytest.mark.parametrize(
    ("kernel", "attributes", "size"),
    [
        (3, {"strides": [2, 2], "pads": [0, 0, 1, 1]}, (4, 4)),
        (5, {"strides": [2, 2], "pads": [1, 1, 2, 2]}, (4, 4)),
        (3, {"dilations": [1, 2]}, (6, 4)),
    ],
)
def test_depthwise_convolution_with_unequal_sides(device, kernel, attributes, size):
    x = floats(1, 6, 8, 8)
    model = one_node("Conv", x, floats(6, 1, kernel, kernel), group=6, **attributes)
    assert run(model, x, device)[0].shape[2:] == size
    assert_agrees(model, {"x": x}, device=device)


@pytest.mark.parametrize(
    "operands", [(None, ints(1, 1, 256, 256)), (np.float32([1, 1, 256 / 86, 256 / 86]),)]
)
def test_resize_from_86_to_256(device, operands):
    x = floats(1, 1, 86, 86)
    model = one_node("Resize", x, None, *operands, mode="linear")
    assert run(model, x, device)[0].shape == (1, 1, 256, 256)
    assert_agrees(model, {"x": x}, 1e-4, device)


@pytest.mark.parametrize(
    ("transform", "rounding", "expected"),
    [
        ("half_pixel", "round_prefer_ceil", [12, 12, 13, 13, 14]),
        ("asymmetric", "floor", [12, 12, 13, 13, 13]),
    ],
)
def test_nearest_resize_obeys_its_attributes(device, transform, rounding, expected):
    x = np.arange(26, dtype=np.float32).reshape(1, 1, 1, 26)
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    model = one_node("Resize", x, None, None, ints(1, 1, 1, 64), **attributes)
    assert run(model, x, device)[0].ravel()[30:35].tolist() == expected


@pytest.mark.parametrize("operator", ["AveragePool", "MaxPool"])
def test_ceil_mode_drops_a_window_that_starts_in_the_padding(device, operator):
    x = floats(1, 1, 5, 5)
    model = one_node(operator, x, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    assert run(model, x, device)[0].shape == (1, 1, 3, 3)
    assert_agrees(model, {"x": x}, device=device)


@pytest.mark.parametrize("groups", [1, 3])
def test_transposed_convolution_with_output_padding_and_size(device, groups):
    x = floats(1, 3, 5, 5)
    attributes = {"strides": [2, 2], "output_padding": [1, 1], "output_shape": [10, 10]}
    model = one_node(
        "ConvTranspose", x, floats(3, 2, 3, 3), pads=[1] * 4, group=groups, **attributes
    )
    assert run(model, x, device)[0].shape == (1, 2 * groups, 10, 10)
    assert_agrees(model, {"x": x}, device=device)


@pytest.mark.parametrize("empty_images", [1, 2])
def test_suppression_that_keeps_nothing_feeds_slice_and_concat(device, empty_images):
    scores = np.abs(floats(2, 3, 10))
    scores[:empty_images] = 0.1
    inputs = {"boxes": floats(2, 10, 4), "scores": scores}
    nodes = [
        helper.make_node("NonMaxSuppression", [*inputs, "most", "half", "half"], ["kept"]),
        helper.make_node("Slice", ["kept", "one", "most", "one"], ["columns"]),
        helper.make_node("Concat", ["kept", "columns"], ["y"], axis=1),
    ]
    constants = {"most": ints(3), "one": ints(1), "half": np.float32([0.5])}
    model = model_of(graph(nodes, inputs, constants=constants))
    assert (len(run(model, inputs, device)[0]) == 0) == (empty_images == 2)
    assert_agrees(model, inputs, device=device)
