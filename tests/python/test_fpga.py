"""Trained models and the commands on the accelerator's RTL. tests/fpga has the single layers."""

import numpy as np
import onnx
import PIL.Image
import pytest

import skiff
from bench import inputs, qdq, zoo

SMALL = {"device": "fpga:sim", "fpga_configuration": "small"}
FLAGS = ["--device", "fpga:sim", "--fpga-configuration", "small"]
FLOAT_SHUFFLENET = "paddle/shufflenet_v2_imagenet"
INT8_SHUFFLENET = "onnx/shufflenet-v2-12-int8.onnx"
CATS = {281, 282, 285}


def picture(path, size):
    """RGB, with ImageNet's mean and deviation."""
    image = PIL.Image.open(path).convert("RGB").resize(size, PIL.Image.Resampling.BILINEAR)
    values = (np.asarray(image) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return values.transpose(2, 0, 1)[None].astype("float32")


def devices_of_products(nodes):
    return {node.device for node in nodes if node.op in ("Conv", "ConvTranspose", "MatMul")}


def assert_bits_of_the_cpu(model, x, **options):
    found = skiff.Predictor(model, **{**SMALL, **options}).run(x)
    for name, expected in skiff.Predictor(model, precision="int8").run(x).items():
        assert len(np.unique(expected)) > 1
        np.testing.assert_array_equal(found[name], expected)


@pytest.mark.parametrize("model", [FLOAT_SHUFFLENET, INT8_SHUFFLENET])
def test_shufflenet_names_the_cat(cli, data, model):
    report = cli.json("classify", data / model, data / "images/tabby_cat.jpg", *FLAGS)
    assert report["classes"][0]["index"] in CATS


@pytest.mark.full
@pytest.mark.parametrize("model", [FLOAT_SHUFFLENET, INT8_SHUFFLENET])
def test_every_convolution_of_shufflenet_is_in_the_rtl(data, model):
    x = picture(data / "images/tabby_cat.jpg", (224, 224))
    nodes = skiff.Predictor(data / model, **SMALL).inspect(x).nodes
    assert devices_of_products(nodes) == {"fpga:sim"}
    assert all(node.reason for node in nodes if node.device != "fpga:sim")


def test_the_text_detector_finds_three_lines(data):
    x = picture(data / "images/text_stair_room.png", (288, 192))
    predictor = skiff.Predictor(data / "paddle/ppocr_v3_det", **SMALL)
    (text,) = predictor.run(x).values()
    rows = (text[0, 0] > 0.3).any(axis=1)
    edges = np.flatnonzero(np.diff(rows)) + 1
    assert list(edges) == pytest.approx([47, 66, 87, 97, 117, 131], abs=2)
    assert devices_of_products(predictor.inspect(x[..., :32, :32]).nodes) == {"fpga:sim"}


def test_the_quantised_shufflenet_has_the_bits_of_the_cpu(data):
    x = picture(data / "images/tabby_cat.jpg", (224, 224))
    assert_bits_of_the_cpu(data / INT8_SHUFFLENET, x)


def test_a_paddle_model_with_floats_between_its_layers_has_the_bits_of_the_cpu(data):
    x = picture(data / "images/line_zh.jpg", (96, 48))
    assert_bits_of_the_cpu(data / "paddle/ppocr_v2_cls_slim", x, fpga_memory="stress")


@pytest.mark.full
def test_the_tiny_configuration_has_the_bits_of_the_cpu(data):
    model = data / "paddle/ppocr_v2_cls_slim"
    x = picture(data / "images/line_zh.jpg", (96, 48))
    assert_bits_of_the_cpu(model, x, fpga_configuration="tiny")
    nodes = skiff.Predictor(model, device="fpga:sim", fpga_configuration="tiny").inspect(x).nodes
    assert "fpga:sim" in devices_of_products(nodes)


@pytest.mark.full
@pytest.mark.parametrize("name", ["mobilenet_v2", "mobilenet_v3_large", "squeezenet1_1"])
def test_the_large_configuration_has_the_bits_of_the_cpu(name, tmp_path):
    floats, quantized = tmp_path / "floats.onnx", tmp_path / "int8.onnx"
    onnx.save(zoo.make(name), floats)
    feed = inputs.for_model(floats, {})
    qdq.quantize(floats, [feed], quantized)
    assert_bits_of_the_cpu(quantized, feed, fpga_configuration="kv260")


def test_the_profile_shows_the_hardware_counters(cli, data):
    arguments = ["bench", data / "onnx/mnist-8.onnx", "--profile", "--runs", 1, "--warmup", 0]
    steps = [step for step in cli.json(*arguments, *FLAGS)["profile"]["steps"] if step["counters"]]
    assert [step["kernel"] for step in steps] == ["dense+wide"] * 3
    for step in steps:
        counters = step["counters"]
        assert step["macs"] / 256 <= counters["array_cycles"] < counters["cycles"]
        assert step["ms"] == pytest.approx(counters["cycles"] / 250e3)
    text = cli(*arguments, *FLAGS).stdout
    assert "utilisation" in text
    assert "simulated ms, 250 MHz assumed" in text


def test_without_the_simulator(cli, data, tmp_path):
    model, env = data / "onnx/mnist-8.onnx", {"SKIFF_FPGA_MODULES": tmp_path}
    assert "install Verilator" in cli("inspect", model, *FLAGS, env=env, status=1).stderr
    listed = {one["name"]: one["available"] for one in cli.json("devices", env=env)["devices"]}
    assert listed["fpga:sim"] is False
    assert "fpga, fpga:sim" in cli("inspect", model, "--device", "fpga:0", status=1).stderr
