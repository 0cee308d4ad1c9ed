"""The commands and the half-precision guard, on a model that draws noise."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from small_models import make_model, save

import skiff

SHAPE = [1, 8, 16, 16]
rng = np.random.default_rng(0)


def noisy_model(**seed):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["first"], pads=[1] * 4),
        helper.make_node("RandomNormalLike", ["first"], ["noise"], **seed),
        helper.make_node("Add", ["first", "noise"], ["sum"]),
        helper.make_node("Conv", ["sum", "w"], ["y"], pads=[1] * 4),
    ]
    weights = {"w": np.random.default_rng(0).standard_normal((8, 8, 3, 3), np.float32) / 8}
    return make_model(nodes, {"x": SHAPE}, {"y": SHAPE}, weights)


@pytest.fixture
def noisy(tmp_path):
    return save(noisy_model(), tmp_path / "noisy.onnx")


@pytest.fixture
def samples(tmp_path):
    (folder := tmp_path / "samples").mkdir()
    for i in range(8):
        np.save(folder / f"{i}.npy", rng.standard_normal(SHAPE, np.float32))
    return folder


@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_check_draws_the_same_on_both_sides(cli, noisy, samples, device):
    report = cli.json(
        "check", noisy, "--samples", samples, "--device", device, "--precision", "fp32"
    )
    assert max(row["error"] for row in report["layers"] + report["outputs"]) < 1e-5


def test_the_guard_does_not_take_noise_for_rounding(noisy):
    predictor = skiff.Predictor(noisy, "opencl")
    x = rng.standard_normal(SHAPE, np.float32)
    assert not np.array_equal(predictor.run(x)["y"], predictor.run(x)["y"])
    assert not predictor.inspect(x).repairs


def test_a_packed_model_draws_as_its_source(cli, tmp_path):
    source = save(noisy_model(seed=3.0), tmp_path / "seeded.onnx")
    cli("pack", source, "-o", packed := tmp_path / "seeded.skiff")
    x = rng.standard_normal(SHAPE, np.float32)
    np.testing.assert_array_equal(*(skiff.Predictor(path).run(x)["y"] for path in (source, packed)))
    assert cli.json("bench", packed, "--runs", 2)["latency_ms"]["min"] > 0


def test_quantize_measures_rounding_and_keeps_the_noise(cli, samples, tmp_path):
    source = save(noisy_model(seed=3.0), tmp_path / "seeded.onnx")
    cli("quantize", source, "--calibrate", samples, "-o", written := tmp_path / "int8.onnx")
    operators = [node.op_type for node in onnx.load(written).graph.node]
    assert "RandomNormalLike" in operators
    assert operators.count("QuantizeLinear") >= 2
    x = np.load(samples / "0.npy")
    exact, rounded = (skiff.Predictor(path).run(x)["y"] for path in (source, written))
    assert np.linalg.norm(rounded - exact) < 0.05 * np.linalg.norm(exact)
    (theirs,) = onnxruntime.InferenceSession(written).run(None, {"x": x})
    assert theirs.std() == pytest.approx(exact.std(), rel=0.1)
