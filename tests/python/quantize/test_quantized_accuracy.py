"""Trained models keep their answers in int8. Run with -s to see the figures of docs/quantize.md."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import CalibrationMethod

import skiff
from bench import qdq
from skiff import _native, vision

# All with a scale for each channel, and uint8 activations with any zero point.
PEER_SETTINGS = {
    "min-max": (CalibrationMethod.MinMax, {}),
    "entropy": (CalibrationMethod.Entropy, {}),
    "percentile 99.999": (CalibrationMethod.Percentile, {"CalibPercentile": 99.999}),
    "percentile 99.99": (CalibrationMethod.Percentile, {"CalibPercentile": 99.99}),
}


def split_pictures(data):
    """Every fourth picture calibrates, and the others judge."""
    files = sorted((data / "imagenet-sample").glob("*.jpg"))
    inputs = [vision.preprocess(file, preset="imagenet") for file in files]
    return inputs[::4], [x for number, x in enumerate(inputs) if number % 4]


def shufflenet(data, path):
    path.write_bytes(_native.write_onnx(skiff.load(data / "paddle/shufflenet_v2_imagenet")._native))


def resnet18(_data, path):
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    x = torch.zeros(1, 3, 224, 224)
    torch.onnx.export(model, (x,), path, input_names=["image"], opset_version=17, dynamo=False)


def top_classes(path, inputs, **options):
    predictor = skiff.Predictor(path, **options)
    return np.array([next(iter(predictor.run(x).values())).argmax() for x in inputs])


def peers_top_classes(path, inputs):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # sums that never saturate
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options)
    return np.array([session.run(None, {"image": x})[0].argmax() for x in inputs])


@pytest.mark.full
@pytest.mark.parametrize("export", [shufflenet, resnet18])
def test_top_classes_stay_at_least_as_often_as_with_onnx_runtime(data, tmp_path, export):
    floats, ours, theirs = (tmp_path / f"{name}.onnx" for name in ("floats", "ours", "theirs"))
    export(data, floats)
    calibration, judged = split_pictures(data)
    assert (len(calibration), len(judged)) == (50, 150)
    expected = top_classes(floats, judged)

    report = skiff.quantize(floats, calibration, ours)
    assert all(layer.precision == "int8" for layer in report.layers)
    kept = np.sum(top_classes(ours, judged, precision="int8") == expected)
    peers = {}
    for name, (method, extra) in PEER_SETTINGS.items():
        feeds = [{"image": x} for x in calibration]
        qdq.quantize(floats, feeds, theirs, calibrate_method=method, extra_options=extra)
        peers[name] = int(np.sum(peers_top_classes(theirs, judged) == expected))
    print(f"{export.__name__}: of 150, Skiff keeps {kept}, and ONNX Runtime {peers}")
    assert kept >= max(0.95 * len(judged), *peers.values())


@pytest.fixture
def quantized(cli, data, tmp_path):
    def make(model, pictures, *flags):
        folder = tmp_path / "pictures"
        folder.mkdir()
        for name in pictures:
            shutil.copy(data / "images" / name, folder)
        path = tmp_path / "int8.onnx"
        report = cli.json("quantize", data / model, "--calibrate", folder, "-o", path, *flags)
        onnx.checker.check_model(path, full_check=True)
        onnxruntime.InferenceSession(path)
        assert any(layer["precision"] == "int8" for layer in report["layers"])
        return path

    return make


PHOTOS = ["tabby_cat.jpg", "bald_eagle.jpg", "coffee.png", "dog_bicycle_truck.jpg"]


def test_a_paddle_classifier_names_a_picture_that_it_was_not_calibrated_on(cli, data, quantized):
    labels = data / "labels/imagenet1k.txt"
    path = quantized("paddle/shufflenet_v2_imagenet", PHOTOS, "--labels", labels)
    best = cli.json("classify", path, data / "images/pelican.jpg")["classes"][0]
    assert (best["index"], best["label"]) == (144, "pelican")


def test_a_detector_with_suppression_finds_the_same_face(cli, data, quantized):
    picture = data / "images/astronaut.png"
    path = quantized("paddle/blazeface", [picture.name], "--size", "256")
    (before,) = cli.json("detect", data / "paddle/blazeface", picture, "--size=256")["detections"]
    (after,) = cli.json("detect", path, picture)["detections"]
    assert after["box"] == pytest.approx(before["box"], abs=4)


def test_a_text_detector_keeps_its_free_sizes(cli, data, quantized):
    flags = ["--preset", "ppocr-det", "--size", "320"]
    path = quantized("paddle/ppocr_v3_det", ["text_product_label.jpg"], *flags)
    reader = [f"--rec={data}/onnx/ppocr_v2_rec_en.onnx", f"--dict={data}/labels/ppocr_en_dict.txt"]
    lines = cli.json("ocr", data / "images/text_stair_room.png", "--det", path, *reader)["lines"]
    assert "STAIRROOM" in [line["text"].replace(" ", "") for line in lines]
