"""Trained quantised models in int8 on OpenCL."""

import numpy as np
import pytest

import skiff


@pytest.mark.full
@pytest.mark.parametrize("name", ["shufflenet-v2-12-int8", "derived_squeezenet_qdq"])
def test_a_whole_model_gives_the_cpus_answer(data, name):
    model = skiff.load(data / "onnx" / f"{name}.onnx")
    x = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
    predictor = skiff.Predictor(model, "opencl", "int8", strict=True)
    (found,) = predictor.run(x).values()
    (wanted,) = skiff.Predictor(model, "cpu", "int8").run(x).values()
    assert predictor.precision == "int8"
    np.testing.assert_allclose(found, wanted, rtol=1e-5)  # a softmax may follow in floats
