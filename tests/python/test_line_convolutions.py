"""Convolutions along one axis that are wide enough for Winograd, or to be packed at loading."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from small_models import make_model

import skiff

rng = np.random.default_rng(0)


def residual_layer(taps, dilation, pads, channels=(64, 68)):
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["sum"], dilations=[dilation], pads=pads),
        helper.make_node("Add", ["sum", "skip"], ["total"]),
        helper.make_node("LeakyRelu", ["total"], ["y"]),
    ]
    weights = {
        "w": rng.standard_normal((channels[1], channels[0], taps), np.float32),
        "b": rng.standard_normal(channels[1], np.float32),
    }
    free = [None] * 3
    model = make_model(nodes, {"x": free, "skip": free}, {"y": free}, weights)
    length = 203
    lengths = (length, length + sum(pads) - (taps - 1) * dilation)
    x, skip = (
        rng.standard_normal((2, *sizes), np.float32)
        for sizes in zip(channels, lengths, strict=True)
    )
    return skiff.load(model.SerializeToString()), {"x": x, "skip": skip}


def assert_agrees(model, inputs, **options):
    predictor = skiff.Predictor(model, **options)
    assert "conv_winograd_1d" in [step.kernel for step in predictor.profile(inputs)]
    expected = skiff.Predictor(model, "reference").run(inputs)["y"]
    largest = np.abs(expected[np.isfinite(expected)]).max()
    np.testing.assert_allclose(predictor.run(inputs)["y"], expected, rtol=0, atol=5e-6 * largest)


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3, "max_isa": "portable"}])
@pytest.mark.parametrize(
    ("taps", "dilation", "pads"),
    [
        (3, 1, [1, 1]),
        (4, 2, [0, 0]),
        (5, 6, [12, 12]),
        (7, 3, [18, 0]),
        (9, 1, [2, 11]),
        (11, 5, [25, 25]),
    ],
)
def test_any_taps_dilation_and_padding(taps, dilation, pads, options):
    assert_agrees(*residual_layer(taps, dilation, pads), **options)


@pytest.mark.parametrize("taps", [3, 5, 7])
def test_a_nan_or_an_infinity_reaches_only_its_windows(taps):
    model, inputs = residual_layer(taps, 2, [taps - 1] * 2)
    inputs["x"][0, 3, [0, 77]] = np.nan
    inputs["x"][1, 9, [100, 202]] = np.inf
    assert_agrees(model, inputs)


def test_a_model_of_large_filters_holds_them_once():
    layers = [
        ((1024, 1024, 3), {"dilations": [2], "pads": [4, 0]}),
        ((500, 1024, 2), {"strides": [3], "auto_pad": "SAME_LOWER"}),
        ((300, 500, 1), {}),
        ((18, 300, 1), {}),  # too small to be packed
    ]
    nodes, weights = [], {}
    for i, (shape, attributes) in enumerate(layers):
        weights[f"w{i}"] = rng.standard_normal(shape, np.float32) / 32
        weights[f"b{i}"] = rng.standard_normal(shape[0], np.float32)
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}", f"b{i}"], [f"sum{i}"], **attributes),
            helper.make_node("LeakyRelu", [f"sum{i}"], [f"x{i + 1}"]),
        ]
    free = [None] * 3
    content = make_model(nodes, {"x0": free}, {"x4": free}, weights).SerializeToString()
    predictor = skiff.Predictor(skiff.load(content), "cpu", threads=2)
    peer = onnxruntime.InferenceSession(content)
    for batch, length in [(1, 1), (2, 41), (1, 150)]:
        inputs = {"x0": rng.standard_normal((batch, 1024, length), np.float32)}
        np.testing.assert_allclose(
            predictor.run(inputs)["x4"], peer.run(None, inputs)[0], atol=1e-4
        )
    assert predictor.memory().weights < 1.1 * len(content)
