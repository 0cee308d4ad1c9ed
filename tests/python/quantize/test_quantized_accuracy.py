"""Trained models keep their answers in int8. Run with -s to see the figures of docs/quantize.md."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import CalibrationMethod
from PIL import Image, ImageDraw, ImageFont

import skiff
from bench import ocr_text, qdq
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
def folder_of(data, tmp_path):
    def make(pictures):
        folder = tmp_path / "pictures"
        folder.mkdir()
        for name in pictures:
            shutil.copy(data / "images" / name, folder)
        return folder

    return make


@pytest.fixture
def quantized(cli, data, folder_of, tmp_path):
    """Also checks that at least `share` of the work is int8."""

    def make(model, pictures, *flags, share):
        path = tmp_path / "int8.onnx"
        flags = ["--calibrate", folder_of(pictures), "-o", path, "--threads=1", *flags]
        report = cli.json("quantize", data / model, *flags)
        onnx.checker.check_model(path, full_check=True)
        onnxruntime.InferenceSession(path)
        work = [layer["macs"] for layer in report["layers"] if layer["precision"] == "int8"]
        found = sum(work) / sum(layer["macs"] for layer in report["layers"])
        print(f"{model}: {len(work)} of {len(report['layers'])} layers, {found:.0%} of the work")
        assert found >= share
        return path

    return make


PHOTOS = ["tabby_cat.jpg", "bald_eagle.jpg", "coffee.png", "dog_bicycle_truck.jpg"]


def test_a_paddle_classifier_names_a_picture_that_it_was_not_calibrated_on(cli, data, quantized):
    labels = data / "labels/imagenet1k.txt"
    path = quantized("paddle/shufflenet_v2_imagenet", PHOTOS, "--labels", labels, share=1)
    best = cli.json("classify", path, data / "images/pelican.jpg")["classes"][0]
    assert (best["index"], best["label"]) == (144, "pelican")


def overlap(a, b):
    a, b = np.array(a), np.array(b)
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def assert_same_finds(cli, floats, int8, pictures, *flags):
    """What either model finds with a score of 0.5, the other finds at the default threshold."""
    changes = []
    for picture in pictures:
        before = cli.json("detect", floats, picture, "--threads=1", *flags)["detections"]
        after = cli.json("detect", int8, picture, "--threads=1")["detections"]
        for these, those in ((before, after), (after, before)):
            for one in (one for one in these if one["score"] >= 0.5):
                rivals = [other for other in those if other["index"] == one["index"]]
                twin = max(rivals, key=lambda other: overlap(other["box"], one["box"]))
                assert overlap(twin["box"], one["box"]) > 0.8
                changes.append(abs(twin["score"] - one["score"]))
    print(f"{len(changes)} matches both ways; scores change by at most {max(changes):.3f}")
    assert max(changes) < 0.1


@pytest.mark.full
def test_picodet_finds_what_its_float_form_finds(cli, data, quantized):
    model = "onnx/picodet_xs_416.onnx"
    path = quantized(model, [*PHOTOS[:3], "pelican.jpg"], share=0.5)
    others = [data / "images/dog_bicycle_truck.jpg", data / "images/astronaut.png"]
    others += sorted((data / "imagenet-sample").glob("*.jpg"))[::10]
    assert_same_finds(cli, data / model, path, others)


def test_a_face_detector_finds_a_face_though_it_was_shown_none(cli, data, quantized):
    model = "onnx/ultraface_rfb_320.onnx"
    path = quantized(model, PHOTOS, share=0.5)
    assert_same_finds(cli, data / model, path, [data / "images/astronaut.png"])


@pytest.mark.full
def test_a_detector_with_suppression_finds_the_same_face(cli, data, quantized):
    without_people = sorted((data / "imagenet-sample").glob("*.jpg"))[::6]
    path = quantized("paddle/blazeface", without_people, "--size=256", share=0.5)
    picture = data / "images/astronaut.png"
    (before,) = cli.json("detect", data / "paddle/blazeface", picture, "--size=256")["detections"]
    (after,) = cli.json("detect", path, picture)["detections"]
    assert after["box"] == pytest.approx(before["box"], abs=4)


@pytest.mark.full
def test_a_segmenter_outlines_a_person_that_it_was_not_shown(data, quantized):
    model, picture = "paddle/pp_humanseg_v2_lite", data / "images/astronaut.png"
    path = quantized(model, PHOTOS, share=0.3)
    before, after = (
        vision.Segmenter(one).segment(picture).mask > 0 for one in (data / model, path)
    )
    shared = np.sum(before & after) / np.sum(before | after)
    print(f"the masks overlap by {shared:.3f}")
    assert shared > 0.97


def read_lines(cli, data, picture, det="onnx/ppocr_v3_det.onnx", rec="onnx/ppocr_v2_rec_en.onnx"):
    models = ["--det", data / det, "--rec", data / rec, "--dict", data / "labels/ppocr_en_dict.txt"]
    return [line["text"] for line in cli.json("ocr", picture, *models, "--threads=1")["lines"]]


@pytest.mark.full
def test_a_text_detector_needs_no_preset_and_keeps_its_free_sizes(cli, data, quantized):
    path = quantized("paddle/ppocr_v3_det", ["text_product_label.jpg"], "--size=320", share=0.5)
    lines = read_lines(cli, data, data / "images/text_stair_room.png", det=path)
    assert "STAIRROOM" in [line.replace(" ", "") for line in lines]


@pytest.mark.full
def test_a_recogniser_needs_no_preset_and_reads_the_same_letters(cli, data, quantized, tmp_path):
    path = quantized("onnx/ppocr_v2_rec_en.onnx", ["line_en.jpg", "line_zh.jpg"], share=0.05)
    page, words = Image.new("L", (640, 480), 255), ocr_text.WORDS.split()
    for row in range(12):
        text, font = " ".join(words[5 * row : 5 * row + 5]), ImageFont.load_default(18 + row // 2)
        ImageDraw.Draw(page).text((20, 20 + 36 * row), text, font=font)
    page.save(tmp_path / "page.png")
    for picture in (tmp_path / "page.png", data / "images/text_stair_room.png"):
        expected = read_lines(cli, data, picture)
        print(f"{sum(map(len, expected))} characters")
        assert expected
        assert read_lines(cli, data, picture, rec=path) == expected


@pytest.mark.parametrize("model", ["onnx/ppocr_v2_cls.onnx", "paddle/ppocr_v2_cls"])
def test_a_direction_model_is_known_without_a_preset(cli, data, folder_of, tmp_path, model):
    flags = ["--calibrate", folder_of(["line_zh.jpg"]), "-o", tmp_path / "a", "--max-error=9"]
    assert "default preset ppocr-cls" in cli("quantize", data / model, *flags).stderr


def test_a_default_preset_that_blinds_a_classifier_is_refused(cli, data, folder_of, tmp_path):
    command = ["quantize", data / "onnx/squeezenet_fp16.onnx", "--calibrate", folder_of(PHOTOS)]
    assert "--preset caffe" in cli(*command, "-o", tmp_path / "a", status=1).stderr
    assert not (tmp_path / "a").exists()
