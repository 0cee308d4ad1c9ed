"""skiff tailor. packages.py builds and runs what it lists."""

import numpy as np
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
        "features": ["reference"],
    }
    cli("tailor", first, second, "-o", output, "--device", "opencl", "--precision", "bf16")
    assert output.read_text().splitlines()[1:] == [
        "set(SKIFF_FORMATS onnx skiff)",
        "set(SKIFF_DEVICES cpu opencl)",
        "set(SKIFF_OPERATORS Conv Map Pool Reduce Reshape)",
        "set(SKIFF_FEATURES bf16 reference winograd)",
    ]


def test_the_reference_kernels_go_only_if_no_shape_needs_them(cli, tmp_path):
    def features(model):
        path = save(model, tmp_path / "model.onnx")
        return cli.json("tailor", path, "-o", tmp_path / "ops.cmake")["features"]

    def mean(axis):
        node = helper.make_node("ReduceMean", ["x"], ["y"], axes=[axis])
        return make_model([node], {"x": ["batch", 4]}, {"y": None})

    assert features(convolution(("batch", 3, 8, 8))) == ["winograd"]
    assert features(convolution()) == ["reference", "winograd"]
    for width, needed in ((3, []), (5, ["wide_depthwise"])):
        node = helper.make_node("Conv", ["x", "w"], ["y"], group=8)
        weights = {"w": np.ones((8, 1, width, width), np.float32)}
        assert features(make_model([node], {"x": [1, 8, 9, 9]}, {"y": None}, weights)) == needed
    assert features(mean(1)) == []
    assert features(mean(0)) == ["reference"]  # of an empty batch


def test_it_sees_quantisation_and_branches(cli, tmp_path):
    model = save(version_1.source(), tmp_path / "model.onnx")
    needs = cli.json("tailor", model, "-o", tmp_path / "ops.cmake")
    assert {"If", "Quantize", "Dequantize", "TopK"} <= set(needs["operators"])
    assert {"int8", "functions"} <= set(needs["features"])


def test_a_bad_request_writes_nothing(cli, tmp_path):
    model, output = save(convolution(), tmp_path / "model.onnx"), tmp_path / "ops.cmake"
    assert "not 'gpu'" in cli("tailor", model, "-o", output, "--device", "gpu", status=2).stderr
    assert "absent" in cli("tailor", model, tmp_path / "absent", "-o", output, status=1).stderr
    assert "would replace" in cli("tailor", model, "-o", model, status=2).stderr
    assert list(tmp_path.iterdir()) == [model]
