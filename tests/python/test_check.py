"""skiff check, its repair of fp16, and the devices' self-test."""

import numpy as np
import pytest
from onnx import helper
from small_models import HOSTILE_NAME, convolution, make_model, save, sum_and_difference

import skiff

SHAPE = [1, 4, 6, 6]
FP16 = ("--device", "opencl", "--precision", "fp16", "--strict")
X = np.random.default_rng(0).uniform(0.5, 1, SHAPE).astype(np.float32)


def chain(**layers):
    """Convolutions that each compute gain * x + offset, and carry the names of the arguments."""
    nodes, constants, value = [], {}, "x"
    for name, (gain, offset) in layers.items():
        weights = np.zeros((4, 4, 3, 3), np.float32)
        weights[:, :, 1, 1] = gain * np.eye(4)
        constants |= {f"{name} weights": weights, f"{name} bias": np.full(4, offset, np.float32)}
        operands = [value, f"{name} weights", f"{name} bias"]
        value = f"{name} result"
        nodes.append(helper.make_node("Conv", operands, [value], name, pads=[1] * 4))
    return make_model(nodes, {"x": SHAPE}, {value: SHAPE}, constants)


@pytest.fixture
def x_file(tmp_path):
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "x.npy"


@pytest.fixture
def cancelling(tmp_path):
    """Near 1000 fp16 has steps of a half, and taking the 1000 away again shows them."""
    model = chain(first=(1, 0), lift=(1, 1000), drop=(1, -1000), last=(1, 0))
    return save(model, tmp_path / "cancelling.onnx")


@pytest.fixture
def overflowing(tmp_path):
    model = chain(first=(256, 0), grow=(512, 0), shrink=(1 / 512, 0), last=(1 / 256, 0))
    return save(model, tmp_path / "overflowing.onnx")


def reasons(report):
    return {layer["name"]: layer["reason"] for layer in report["fp32_layers"]}


def test_a_layer_is_measured_with_its_activation(cli, tmp_path):
    model = save(convolution(name=HOSTILE_NAME), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X[:, :3])
    report = cli.json("check", model, "-i", tmp_path / "x.npy")
    (layer,) = report["layers"]
    assert (layer["name"], layer["op"], layer["shape"]) == (HOSTILE_NAME, "Conv", [1, 4, 4, 4])
    assert 0 < layer["error"] < 1e-5
    assert report["first_departure"] is None
    assert (
        "\x1b"
        not in cli("check", model, "-i", tmp_path / "x.npy", "--tolerance", 1e-12, status=1).stdout
    )


def test_the_first_layer_that_departs_is_named(cli, cancelling, x_file):
    report = cli.json("check", cancelling, "-i", x_file, *FP16, status=1)
    assert [layer["departs"] for layer in report["layers"]] == [False, False, True, True]
    assert report["first_departure"] == "drop"
    assert "Conv 'drop'" in cli("check", cancelling, "-i", x_file, *FP16, status=1).stdout
    cli("check", cancelling, "-i", x_file, "--device", "opencl", "--precision", "fp32")


@pytest.mark.parametrize(("gain", "first"), [(1, None), (1e4, "after")])
def test_vanishing_values_count_only_where_they_matter(cli, x_file, tmp_path, gain, first):
    layers = chain(small=(1e-4, 0), dead=(1e-4, 0), before=(gain, 0), after=(gain, 1))
    model = save(layers, tmp_path / "model.onnx")
    assert cli.json("check", model, "-i", x_file, *FP16, status=None)["first_departure"] == first


def test_repair_keeps_the_cause_and_not_only_the_symptom(cli, cancelling, x_file, tmp_path):
    plan = tmp_path / "my plan.txt"
    kept = reasons(cli.json("check", cancelling, "-i", x_file, *FP16, "--repair", "-o", plan))
    assert kept == {"lift": "accuracy"}
    cli("check", cancelling, "-i", x_file, *FP16, "--precision-plan", plan)
    (y,) = skiff.Predictor(cancelling, "opencl", strict=True, precision_plan=plan).run(X).values()
    np.testing.assert_allclose(y, X, atol=2e-3)
    assert not list(tmp_path.glob("*.trial*"))


def test_repair_finds_an_overflow_in_one_of_many_samples(cli, overflowing, tmp_path):
    samples, plan = tmp_path / "samples", tmp_path / "plan"
    samples.mkdir()
    np.save(samples / "faint.npy", X / 8)
    arguments = ("check", overflowing, "--samples", samples, *FP16)
    assert reasons(cli.json(*arguments, "--repair", "-o", plan)) == {}

    np.save(samples / "loud.npy", X)
    assert any("grow" in warning for warning in cli.json(*arguments)["warnings"])
    kept = reasons(cli.json(*arguments, "--repair", "-o", plan))
    assert kept == {"grow": "range"}
    assert cli.json(*arguments, "--precision-plan", plan)["warnings"] == []

    (samples / "loud.npy").unlink()
    extended = cli.json(*arguments, "--precision-plan", plan, "--repair", "-o", plan)
    assert reasons(extended) == dict.fromkeys(kept, "earlier plan")


def test_a_repair_that_fails_leaves_the_old_plan(cli, x_file, tmp_path):
    model = save(chain(third=(1 / 3, 0.1), back=(3, -0.3)), tmp_path / "model.onnx")
    plan = tmp_path / "plan"
    plan.write_text("old")
    repair = ("check", model, "-i", x_file, "--repair", "-o", plan)
    assert "is for fp16" in cli(*repair, status=1).stderr
    assert "every layer in fp32" in cli(*repair, *FP16, "--tolerance", 1e-9, status=1).stderr
    assert plan.read_text() == "old"
    assert not list(tmp_path.glob("*.trial*"))


def test_samples_of_a_model_with_two_inputs(cli, tmp_path):
    model = save(sum_and_difference(), tmp_path / "model.onnx")
    assert "no .npy files" in cli("check", model, "--samples", tmp_path, status=1).stderr
    (tmp_path / "one").mkdir()
    for name, value in {"a": 5, "b": 2}.items():
        np.save(tmp_path / "one" / f"{name}.npy", np.full(2, value, np.float32))
    outputs = cli.json("check", model, "--samples", tmp_path)["outputs"]
    assert [(each["name"], each["largest"]) for each in outputs] == [("sum", 7), ("difference", 3)]


@pytest.mark.parametrize("flags", [["--repair"], ["-o", "plan"], ["--tolerance", "-1"]])
def test_misused_flags(cli, cancelling, x_file, flags):
    cli("check", cancelling, "-i", x_file, *flags, status=2)


def test_a_real_model_with_a_dynamic_tail(cli, data):
    report = cli.json("check", data / "paddle" / "blazeface", "--shape", "1x3x96x96")
    assert sum(layer["op"] == "Conv" for layer in report["layers"]) == 42


@pytest.mark.parametrize("device", ["cpu", pytest.param("opencl", marks=pytest.mark.full)])
def test_self_test(cli, device):
    results = cli.json("devices", "--self-test", "--device", device)["self_test"]
    assert all(result["target"].startswith(device) for result in results)
    assert sum(result["passed"] for result in results) > 50


def test_self_test_of_no_device_fails(cli):
    assert "no device" in cli("devices", "--self-test", "--device", "opencl:99", status=1).stderr


def test_the_default_precision_mends_itself_and_says_so_only_when_asked(cli, cancelling, x_file):
    arguments = (cancelling, "-i", x_file, "--device", "opencl", "--strict")
    line = "fp16 lost accuracy, so these layers run in fp32: lift"
    assert cli("run", *arguments).stderr == ""
    assert line in cli("inspect", *arguments).stdout
    assert cli.json("check", *arguments)["repairs"] == [line]
    assert skiff.Predictor(cancelling, "opencl").inspect(X).repairs == [line]
    plan = x_file.with_name("plan")
    assert reasons(cli.json("check", *arguments, "--repair", "-o", plan)) == {"lift": "accuracy"}
