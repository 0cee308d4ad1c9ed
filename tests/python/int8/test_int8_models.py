"""The quantised models give their right answers with their convolutions in int8."""

import warnings

import numpy as np
import onnxruntime
import paddle.inference
import pytest
from PIL import Image

import skiff

PHOTOS = ("tabby_cat.jpg", "bald_eagle.jpg", "pelican.jpg", "coffee.png")
LINES = ("line_zh.jpg", "line_zh_180.jpg")
SHUFFLENET, SQUEEZENET = "onnx/shufflenet-v2-12-int8.onnx", "onnx/derived_squeezenet_qdq.onnx"
SLIM = "paddle/ppocr_v2_cls_slim"
LITE = "paddle/nb/ppocr_v2_{}_int8_arm_v2.10rc.nb"

# Each model, the size of an input, and the number of its convolutions.
MODELS = [
    (SHUFFLENET, (224, 224), 56),
    (SQUEEZENET, (224, 224), 26),
    (SLIM, (48, 192), 53),
    (LITE.format("cls"), (48, 192), 53),
    (LITE.format("det"), (64, 96), 56),
    (LITE.format("rec_ch"), (32, 100), 53),
]


def planes(picture):
    return np.ascontiguousarray(np.asarray(picture, np.float32).transpose(2, 0, 1)[None])


def photo_for(model, path):
    picture = Image.open(path).convert("RGB")
    width, height = (round(side * 256 / min(picture.size)) for side in picture.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    x = np.asarray(picture.resize((width, height), Image.BILINEAR), np.float32)
    x = x[top : top + 224, left : left + 224]
    if model == SQUEEZENET:
        return planes(x[..., ::-1] - [104, 117, 123])
    return planes((x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])


def text(data, name, height, width):
    picture = Image.open(data / "images" / name).convert("RGB")
    return planes(
        np.asarray(picture.resize((width, height), Image.BILINEAR))[..., ::-1] / 127.5 - 1
    )


def in_int8(path, device="cpu"):
    with warnings.catch_warnings(action="error"):
        return skiff.Predictor(path, device, "int8")


def output(predictor, x):
    (y,) = predictor.run(x).values()
    return y


@pytest.mark.parametrize(("model", "size", "convolutions"), MODELS)
def test_every_convolution_runs_in_int8_on_the_cpu(data, model, size, convolutions):
    predictor = in_int8(data / model)
    nodes = predictor.inspect(np.zeros((1, 3, *size), np.float32)).nodes
    assert predictor.precision == "int8"
    assert [node.precision for node in nodes if node.op == "Conv"] == ["int8"] * convolutions
    assert {node.device for node in nodes} == {"cpu"}


def test_shufflenet_is_quantised_once_and_dequantised_once(data):
    nodes = in_int8(data / SHUFFLENET).inspect(np.zeros((1, 3, 224, 224), np.float32)).nodes
    assert {node.precision for node in nodes} == {"int8"}
    assert [node.op for node in nodes if node.op.endswith("uantize")] == ["Quantize", "Dequantize"]


def test_inspect_prints_each_precision(data, cli):
    def precisions(*flags):
        nodes = cli.json("inspect", data / SQUEEZENET, *flags)["plan"]["nodes"]
        return {node["precision"] for node in nodes if node["op"] == "Conv"}

    assert precisions("--precision", "int8") == {"int8"}
    assert precisions("--precision", "fp32") == {"fp32"}
    printed = cli("inspect", data / SQUEEZENET, "--precision", "int8").stdout
    assert ["Conv", "cpu", "int8", "26"] in [line.split()[:4] for line in printed.splitlines()]


@pytest.mark.parametrize(("model", "size"), [row[:2] for row in (MODELS[2], MODELS[4])])
def test_check_holds_each_integer_layer_to_the_bit(data, cli, tmp_path, model, size):
    np.save(tmp_path / "x.npy", text(data, "text_stair_room.png", *size))
    report = cli.json("check", data / model, "-i", tmp_path / "x.npy", "--precision", "int8")
    assert (report["precision"], report["first_departure"]) == ("int8", None)
    convolutions = [layer["error"] for layer in report["layers"] if layer["op"] == "Conv"]
    assert convolutions.count(0) >= 12
    assert max(convolutions) < 1e-5


def both_engines(data, model, pictures):
    """Skiff's scores, and ONNX Runtime's."""
    options = onnxruntime.SessionOptions()
    # Without this, its sums saturate on a CPU that lacks VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    session, predictor = onnxruntime.InferenceSession(data / model, options), in_int8(data / model)
    inputs = [photo_for(model, path) for path in pictures]
    ours = [output(predictor, x).ravel() for x in inputs]
    theirs = [session.run(None, {predictor.inputs[0].name: x})[0].ravel() for x in inputs]
    return np.array(ours), np.array(theirs)


@pytest.mark.parametrize("model", [SHUFFLENET, SQUEEZENET])
def test_classifiers_agree_with_onnx_runtime(data, model):
    ours, theirs = both_engines(data, model, [data / "images" / name for name in PHOTOS])
    # Tabby and Egyptian cat, which ShuffleNet cannot tell apart.
    assert ours[0].argmax() in (281, 285)
    assert ours[1:].argmax(1).tolist() == [22, 144, 967]
    assert np.abs(ours - theirs).max() <= 0.05 * np.ptp(theirs)


@pytest.mark.full
@pytest.mark.parametrize(("model", "right"), [(SHUFFLENET, 166), (SQUEEZENET, 125)])
def test_classifiers_keep_their_accuracy(data, model, right):
    pictures = sorted((data / "imagenet-sample").glob("*.jpg"))
    ours, theirs = (scores.argmax(1) for scores in both_engines(data, model, pictures))
    labels = [int(path.name[:3]) for path in pictures]
    assert np.mean(ours == theirs) >= 0.95
    assert np.count_nonzero(ours == labels) >= right - 4


@pytest.mark.parametrize("model", [SLIM, LITE.format("cls")])
def test_direction_classifiers_agree_with_paddle(data, model):
    x = np.concatenate([text(data, name, 48, 192) for name in LINES])
    config = paddle.inference.Config(
        *(str(data / SLIM / f"inference.{kind}") for kind in ("pdmodel", "pdiparams"))
    )
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    config.enable_new_ir(False)
    peer = paddle.inference.create_predictor(config)
    peer.get_input_handle("x").copy_from_cpu(x)
    peer.run()
    expected = peer.get_output_handle(peer.get_output_names()[0]).copy_to_cpu()
    found = output(in_int8(data / model), x)
    assert found.argmax(1).tolist() == [0, 1]
    np.testing.assert_allclose(found, expected, atol=1e-2)


def test_the_three_lite_models_read_a_sign(data, cli):
    printed = cli(
        *("ocr", data / "images" / "text_stair_room.png", "--precision", "int8"),
        *("--det", data / LITE.format("det"), "--cls", data / LITE.format("cls")),
        *("--rec", data / LITE.format("rec_ch"), "--dict", data / "labels" / "ppocr_keys_v1.txt"),
    )
    assert printed.stdout.replace(" ", "").split() == ["楼梯间", "STAIRROOM", "K3-F3-B"]
    assert "warning" not in printed.stderr
