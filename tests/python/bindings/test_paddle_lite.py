"""Programs for Paddle-Lite: its C++ headers, its Python classes, and its opt."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skiff
from skiff import paddlelite as lite

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "paddle_lite.py"
SHAPE = (2, 3, 48, 192)
RAMP = (np.arange(np.prod(SHAPE)) % 251 / 128 - 1).reshape(SHAPE).astype("float32")


@pytest.fixture
def here(data, model_folder, tmp_path, monkeypatch):
    """Works in a folder of tiny models, and of a Paddle model's files under names of their own."""
    shutil.copytree(model_folder, tmp_path, dirs_exist_ok=True)
    for suffix, name in (("pdmodel", "graph"), ("pdiparams", "numbers")):
        (file,) = (data / "paddle/ppocr_v2_cls").glob(f"*.{suffix}")
        shutil.copy(file, tmp_path / name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def expected(data):
    (scores,) = skiff.Predictor(data / "paddle/ppocr_v2_cls").run(RAMP).values()
    return scores


def printed(*command):
    lines = subprocess.check_output([*map(str, command)], text=True, timeout=300)
    return np.array(lines.split(), float)


def open_mobile(path):
    config = lite.MobileConfig()
    config.set_model_from_file(path)
    return lite.create_paddle_predictor(config)


def classify(predictor):
    predictor.get_input(0).from_numpy(RAMP)
    predictor.run()
    return predictor.get_output(0).numpy()


def test_both_examples_run_a_real_nb_file(data, build_folder, expected):
    model = data / "paddle/nb/ppocr_v2_cls_arm_v2.14rc_b.nb"
    for program in ([sys.executable, EXAMPLE], [build_folder / "bin/tests/paddle_lite_example"]):
        assert_allclose(printed(*program, model, *SHAPE), expected.ravel(), atol=1e-4)


def test_every_case_in_cpp(here, build_folder):
    subprocess.run([build_folder / "bin/tests/paddle_lite_test"], check=True, timeout=300)


def test_tensors_behave_as_paddle_lites_do(here):
    predictor = open_mobile("sum.onnx")
    assert predictor.get_output_names() == ["sum", "difference"]
    total = predictor.get_output(0)
    a = np.float32([5, 7])
    predictor.get_input(0).from_numpy(a)
    a[:] = 0
    b = predictor.get_input_by_name("b")
    b.resize([2])
    b.set_float_data([1, 2])
    predictor.run()
    assert (total.float_data(), total.shape()) == ([6, 9], [2])
    assert total.precision() == lite.PrecisionType.FP32
    b.numpy()[1] = 10
    predictor.run()
    assert predictor.get_output_by_name("difference").float_data() == [4, -3]


def test_a_tensor_starts_with_its_declared_shape(here):
    image = open_mobile("convolution.onnx").get_input(0)
    assert image.shape() == [-1, 3, -1, -1]
    with pytest.raises(skiff.Error, match="found 3 values"):
        image.set_float_data([1, 2, 3])


def test_an_enumeration_prints_its_name():
    assert str(lite.PrecisionType.FP32) == "PrecisionType.FP32"
    assert f"{lite.TargetType.ARM}" == "TargetType.ARM"


def test_saving_replaces_no_file_of_the_model(here):
    weights = Path("numbers").rename("numbers.nb").read_bytes()
    with pytest.raises(skiff.Error, match="would replace"):
        lite.Opt().run_optimize("", "graph", "numbers.nb", "naive_buffer", "arm", "./numbers")
    assert Path("numbers.nb").read_bytes() == weights


def test_mistakes_raise(here):
    predictor = open_mobile("identity.onnx")
    x = predictor.get_input(0)
    x.resize([3])
    config = lite.CxxConfig()
    config.set_model_file("graph")
    config.set_param_file("absent")
    for call, words in [
        (predictor.run, "'x' holds no data"),
        (predictor.get_output(0).numpy, "after run"),
        (lambda: predictor.get_input(1), "there is no input 1"),
        (lambda: x.set_float_data([1, 2]), "found 2 values"),
        (x.int32_data, "holds float32, not int32"),
        (lambda: lite.create_paddle_predictor(config), "cannot open 'absent'"),
        (lambda: lite.Opt().set_model_type("protobuf"), "only 'naive_buffer'"),
    ]:
        with pytest.raises(skiff.Error, match=words):
            call()


def test_a_paddle_model_is_opened_saved_and_opened_from_memory(here, expected):
    config = lite.CxxConfig()
    config.set_model_file("graph")
    config.set_param_file("numbers")
    config.set_valid_places([lite.Place(lite.TargetType.X86, lite.PrecisionType.FP32)])
    lite.create_paddle_predictor(config).save_optimized_model("saved")
    mobile = lite.MobileConfig()
    mobile.set_model_from_buffer(Path("saved.nb").read_bytes())
    assert_allclose(classify(lite.create_paddle_predictor(mobile)), expected, atol=1e-5)


def test_the_file_or_the_places_choose_the_device(here, data, monkeypatch):
    made_for_opencl = data / "paddle/nb/gesture_det_opencl_9e12fd68.nb"
    assert open_mobile(data / "paddle/nb/mask_classifier_arm_v2.6.1.nb").native.device == "cpu"
    assert open_mobile(made_for_opencl).native.device == "opencl:0"
    config = lite.CxxConfig()
    config.set_model_file("sum.onnx")
    config.set_valid_places([lite.Place(lite.TargetType.OpenCL), lite.Place(lite.TargetType.ARM)])
    config.set_opencl_precision(lite.CLPrecisionType.CL_PRECISION_FP32)
    native = lite.create_paddle_predictor(config).native
    assert (native.device, native.precision) == ("opencl:0", "fp32")
    monkeypatch.setenv("SKIFF_OPENCL_LIBRARY", "absent.so")
    with pytest.warns(RuntimeWarning, match="runs on the CPU"):
        assert open_mobile(made_for_opencl).native.device == "cpu"


MODEL_FLAGS = ["--model_file=graph", "--param_file", "numbers"]


@pytest.mark.parametrize(
    ("flags", "weights"),
    [
        ([], None),
        (["--quant_model", "false", "--quant_type=QUANT_INT8", "--sparse_model=true"], None),
        (["--quant_model", "--quant_type=QUANT_INT8"], "int8"),
        (["--quant_model=true"], "fp16"),
        (["--enable_fp16", "true"], "fp16"),
    ],
)
def test_opt_packs_with_each_spelling_of_a_switch(here, cli, flags, weights):
    cli("opt", *flags, *MODEL_FLAGS, "--optimize_out=my net", "--optimize_out_type=naive_buffer")
    model = skiff.load(Path("graph").read_bytes(), Path("numbers").read_bytes())
    (wanted,) = skiff.Predictor(skiff.pack(model, weights=weights), threads=1).run(RAMP).values()
    assert_array_equal(classify(open_mobile("my net.nb")), wanted)


def test_the_class_and_the_command_write_the_same_file(here, cli):
    targets, quantize = "opencl,arm", ["--quant_model=true", "--quant_type=QUANT_INT8"]
    cli("opt", *MODEL_FLAGS, *quantize, "--valid_targets", targets, "--optimize_out", "command")
    optimizer = lite.Opt()
    optimizer.set_quant_model(True)
    optimizer.set_quant_type("QUANT_INT8")
    optimizer.run_optimize("", "graph", "numbers", "naive_buffer", targets, "class")
    assert Path("class.nb").read_bytes() == Path("command.nb").read_bytes()
    assert open_mobile("class.nb").native.device == "opencl:0"


def test_opt_reports_and_refuses(here, cli):
    assert "conv2d" in cli("opt", "--print_all_ops=true").stdout.split()
    assert cli.json("opt", *MODEL_FLAGS, "--print_model_ops=true") == {"supported": True}
    lacking = cli("opt", "--model_file=unknown.onnx", "--print_model_ops=true", status=1)
    assert "Frobnicate" in lacking.stderr
    for flags, words in [
        (MODEL_FLAGS, "--optimize_out"),
        (["--optimize_out=x"], "--model_dir"),
        ([*MODEL_FLAGS, "--optimize_out=x", "--optimize_out_type=protobuf"], "naive_buffer"),
        ([*MODEL_FLAGS, "--optimize_out=x", "--quant_model=perhaps"], "--quant_model"),
    ]:
        assert words in cli("opt", *flags, status=2).stderr
    assert not Path("x.nb").exists()


@pytest.fixture(scope="module")
def wheel_python():
    """A Python that has the paddlelite wheel; scripts/test --full makes one."""
    return os.environ["SKIFF_PADDLELITE_PYTHON"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("model", "shape"), [("ppocr_v2_cls", SHAPE), ("shufflenet_v2_imagenet", (1, 3, 224, 224))]
)
def test_the_python_example_agrees_with_the_wheel(data, tmp_path, wheel_python, model, shape):
    source = data / "paddle" / model
    convert = [wheel_python, ROOT / "tests/python/lite_import/run_paddlelite.py", "convert"]
    graph = next(source.glob("*.pdmodel"), source)
    subprocess.run([*convert, graph, "x86", tmp_path / "net"], check=True, capture_output=True)
    original = tmp_path / "original.py"
    original.write_text(EXAMPLE.read_text().replace("skiff.paddlelite", "paddlelite.lite"))
    theirs = printed(wheel_python, original, tmp_path / "net.nb", *shape)
    ours = printed(sys.executable, EXAMPLE, tmp_path / "net.nb", *shape)
    print("largest difference:", np.abs(ours - theirs).max())
    assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.full
def test_every_name_of_the_wheel_is_here_or_in_the_manual(wheel_python):
    script = """
import json, paddlelite.lite as lite
public = lambda thing: [n for n in vars(thing) if n[0] != "_" and n not in ("name", "value")]
number = lambda thing: int(thing) if hasattr(thing, "__int__") else None
classes = [getattr(lite, name) for name in public(lite) if name[0].isupper()]
print(json.dumps([(c.__name__, n, number(getattr(c, n))) for c in classes for n in public(c)]))
"""
    names = json.loads(subprocess.check_output([wheel_python, "-c", script]))
    missing = (ROOT / "docs/paddle-lite.md").read_text().partition("## What is missing")[2]
    assert len(names) > 100
    for owner, name, number in names:
        if number is not None:
            assert getattr(lite, owner)[name] == number
        elif name not in re.findall(r"\w+", missing):
            assert hasattr(getattr(lite, owner), name), f"{owner}.{name}"
