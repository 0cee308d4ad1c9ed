"""Convolutions along one axis that are wide enough for Winograd, against the reference kernels."""

import numpy as np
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
