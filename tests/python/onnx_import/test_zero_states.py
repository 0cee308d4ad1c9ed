"""A recurrent layer's first state, as exporters spell it out for a batch of any size."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from small_models import make_model

import skiff

rng = np.random.default_rng(0)


@pytest.mark.parametrize("hidden", [0, 0.5])
@pytest.mark.parametrize("cell", [0, -0.25])
def test_only_a_state_of_zeros_is_left_out(hidden, cell):
    nodes = [
        helper.make_node("Shape", ["x"], ["batch"], start=1, end=2),
        helper.make_node("Concat", ["one", "batch", "four"], ["sizes"], axis=0),
        helper.make_node("Expand", ["h", "sizes"], ["h0"]),
        helper.make_node("Expand", ["c", "sizes"], ["c0"]),
        helper.make_node("LSTM", ["x", "w", "r", "", "", "h0", "c0"], ["y"], hidden_size=4),
    ]
    weights = {
        "one": np.array([1]),
        "four": np.array([4]),
        "h": np.array([0, 0, 0, hidden], np.float32),
        "c": np.array([0, 0, 0, cell], np.float32),
        "w": rng.standard_normal((1, 16, 3), np.float32),
        "r": rng.standard_normal((1, 16, 4), np.float32),
    }
    model = make_model(nodes, {"x": [None, None, 3]}, {"y": [None] * 4}, weights)
    content = model.SerializeToString()
    predictor = skiff.Predictor(skiff.load(content))
    for batch in (1, 3):
        inputs = {"x": rng.standard_normal((5, batch, 3), np.float32)}
        (expected,) = onnxruntime.InferenceSession(content).run(None, inputs)
        np.testing.assert_allclose(predictor.run(inputs)["y"], expected, atol=1e-5)
