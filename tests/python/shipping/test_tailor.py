"""skiff tailor. packages.py builds and runs what it lists."""

import version_1
from onnx import helper
from small_models import convolution, make_model, save

import skiff


def test_it_lists_what_all_the_models_need(cli, tmp_path):
    pool = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2])
    first, second = tmp_path / "a.skiff", save(convolution(), tmp_path / "b.onnx")
    skiff.pack(
        make_model([pool], {"x": [1, 1, None, None]}, {"y": None}).SerializeToString(), first
    )
    output = tmp_path / "ops.cmake"
    # At one input size the window is the whole image, and the Pool a Reduce.
    assert cli.json("tailor", first, "-o", output) == {
        "formats": ["skiff"],
        "devices": ["cpu"],
        "operators": ["Pool", "Reduce", "Reshape"],
        "features": [],
    }
    cli("tailor", first, second, "-o", output, "--device", "opencl", "--precision", "bf16")
    assert output.read_text().splitlines()[1:] == [
        "set(SKIFF_FORMATS onnx skiff)",
        "set(SKIFF_DEVICES cpu opencl)",
        "set(SKIFF_OPERATORS Conv Map Pool Reduce Reshape)",
        "set(SKIFF_FEATURES bf16)",
    ]


def test_it_sees_quantisation_and_branches(cli, tmp_path):
    model = save(version_1.source(), tmp_path / "model.onnx")
    needs = cli.json("tailor", model, "-o", tmp_path / "ops.cmake")
    assert {"If", "Quantize", "Dequantize", "TopK"} <= set(needs["operators"])
    assert needs["features"] == ["int8"]


def test_a_bad_request_writes_nothing(cli, tmp_path):
    model, output = save(convolution(), tmp_path / "model.onnx"), tmp_path / "ops.cmake"
    assert "not 'gpu'" in cli("tailor", model, "-o", output, "--device", "gpu", status=2).stderr
    assert "absent" in cli("tailor", model, tmp_path / "absent", "-o", output, status=1).stderr
    assert "would replace" in cli("tailor", model, "-o", model, status=2).stderr
    assert list(tmp_path.iterdir()) == [model]
