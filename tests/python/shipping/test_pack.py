"""skiff pack and skiff.pack: real models, narrow weights, stored settings, damage, old files."""

import shutil
import struct
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import version_1
from onnx import helper
from small_models import HOSTILE_NAME, convolution, convolve, make_model, picture, save

import skiff
from skiff import vision

HERE = Path(__file__).parent
SHUFFLENET = "paddle/shufflenet_v2_imagenet"


def dense(weights):
    node = helper.make_node("MatMul", ["x", "w"], ["y"], "dense")
    model = make_model([node], {"x": [None, len(weights)]}, {"y": None}, {"w": np.float32(weights)})
    return model.SerializeToString()


def weights_in(packed, rows):
    return skiff.Predictor(packed).run(np.eye(rows, dtype=np.float32))["y"]


@pytest.mark.parametrize("name", ["version_1_int8.skiff", "version_1_fp16.skiff"])
def test_a_file_of_version_1_still_opens(name):
    model = skiff.load(HERE / name)
    assert model.metadata == {"author": "Skiff's tests", "skiff.size": "8x6"}
    assert model.inputs[0].shape == (None, 3, None, None)
    session = onnxruntime.InferenceSession(version_1.source().SerializeToString())
    for image in version_1.IMAGE, -abs(version_1.IMAGE):
        found = skiff.Predictor(model).run(image)
        assert list(found) == ["scores", "best", "pixels"]
        for value, expected in zip(
            found.values(), session.run(None, {"image": image}), strict=True
        ):
            np.testing.assert_allclose(value, expected, rtol=1e-4, atol=1e-6)


def test_every_operator_of_version_1_keeps_its_meaning():
    session = onnxruntime.InferenceSession(version_1.every_operator().SerializeToString())
    expected = session.run(None, {"image": version_1.IMAGE})
    found = skiff.Predictor(HERE / "version_1_operators.skiff").run(version_1.IMAGE)
    for (name, value), wanted in zip(found.items(), expected, strict=True):
        np.testing.assert_allclose(value, wanted, rtol=1e-4, atol=1e-5, err_msg=name, strict=True)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        (SHUFFLENET, (1, 3, 224, 224)),
        ("paddle/ppocr_v2_rec_en", (2, 3, 32, 120)),
        ("onnx/mnist-8.onnx", (1, 1, 28, 28)),
    ],
)
def test_a_packed_model_gives_the_same_bits(data, cli, tmp_path, name, shape):
    path = tmp_path / "a b.skiff"
    assert cli.json("pack", data / name, "-o", path)["bytes"] == path.stat().st_size
    original, packed = skiff.load(data / name), skiff.load(tmp_path)
    assert (packed.format, packed.path) == ("skiff", str(path))
    assert (packed.inputs, packed.outputs) == (original.inputs, original.outputs)
    assert skiff.pack(original) == path.read_bytes()
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    np.testing.assert_equal(skiff.Predictor(packed).run(x), skiff.Predictor(original).run(x))


def test_one_file_runs_on_every_device_at_any_shape_with_any_names():
    source = convolution(x=HOSTILE_NAME, name=HOSTILE_NAME).SerializeToString()
    packed = skiff.pack(source, metadata={HOSTILE_NAME: "\0", "empty": ""})
    assert skiff.load(packed).metadata == {HOSTILE_NAME: "\0", "empty": ""}
    for device in "cpu", "opencl", "reference":
        predictor = skiff.Predictor(packed, device=device, precision="fp32")
        for x in picture(), picture(5, 17, 2):
            found = predictor.run({HOSTILE_NAME: x})["features"]
            np.testing.assert_allclose(found, convolve(x), atol=1e-4)


@pytest.mark.parametrize(("kind", "size", "error"), [("fp16", 2, 2**-11), ("int8", 1, 0.501 / 127)])
def test_narrow_weights_are_precise_in_every_channel(kind, size, error):
    gains = np.logspace(-20, 20, 64)
    gains[5] = 0
    weights = np.float32(np.random.default_rng(0).standard_normal((256, 64)) * gains)
    packed = skiff.pack(dense(weights), weights=kind)
    assert weights.size * size < len(packed) < weights.size * size + 1000
    assert (abs(weights_in(packed, 256) - weights) <= abs(weights).max(0) * error).all()


def test_weights_that_are_not_finite_stay_floats():
    weights = np.ones((64, 64))
    weights[3, 3] = np.inf
    assert skiff.pack(dense(weights), weights="int8") == skiff.pack(dense(weights))


def test_the_precision_plan_is_stored_and_keeps_its_weights_exact(tmp_path):
    weights = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    plan = tmp_path / "plan.txt"
    plan.write_text("skiff precision plan 1\nfp32 dense\n")
    packed = skiff.pack(dense(weights), weights="int8", precision_plan=plan)
    np.testing.assert_equal(weights_in(packed, 64), weights)

    def precisions(model):
        steps = skiff.Predictor(model, device="opencl", strict=True).profile(weights)
        return {step.precision for step in steps if step.macs}

    assert precisions(dense(weights)) == {"fp16"}
    assert precisions(packed) == precisions(skiff.pack(packed)) == {"fp32"}
    plan.write_text("skiff precision plan 1\nfp32 other\n")
    with pytest.raises(skiff.Error, match="no layer 'other'"):
        skiff.pack(packed, precision_plan=plan)


@pytest.mark.parametrize("weights", ["fp32", "fp16", "int8"])
def test_labels_and_settings_travel_with_the_model(data, cli, tmp_path, weights):
    labels, path = data / "labels/imagenet1k.txt", tmp_path / "m.skiff"
    settings = ["--labels", labels, "--interpolation", "area"]
    cli("pack", data / SHUFFLENET, "-o", path, "--weights", weights, *settings)
    result = cli("classify", path, data / "images/pelican.jpg", "--verbose")
    assert "pelican" in result.stdout.splitlines()[0]
    assert ["--interpolation", "area", "(metadata)"] in map(str.split, result.stderr.splitlines())


def test_the_yaml_file_travels_and_yields_to_the_settings(tmp_path):
    model = save(convolution(), tmp_path / "model.onnx")
    (tmp_path / "deploy.yaml").write_text(
        "Deploy:\n  transforms:\n  - {type: Resize, target_size: [48, 32]}\n"
        "  - {type: Normalize, mean: [0.1], std: [0.2]}\n"
    )

    def settings(source, **given):
        return {entry.name: entry.value for entry in vision.Segmenter(source, **given).settings}

    assert settings(model)["size"] == "48x32"
    assert settings(skiff.pack(model)) == settings(model)
    assert settings(skiff.pack(model), mean=0.3) == settings(model, mean=0.3)
    for given in {"std": 0.7}, {"config": "none"}, {"preset": "plain", "size": 20}:
        skiff.pack(model, tmp_path / "m.skiff", **given)
        assert settings(tmp_path / "m.skiff").items() <= settings(model, **given).items()
    assert skiff.load(tmp_path).format == "onnx"


def test_a_text_reader_works_from_packed_models(data):
    det, rec = data / "paddle/ppocr_v3_det", data / "paddle/ppocr_v2_rec_en"
    characters, page = data / "labels/ppocr_en_dict.txt", data / "images/text_stair_room.png"
    expected = vision.TextReader(det, rec, dict=characters).read(page)
    assert expected[-1].text == "K3-F3-B"
    assert (
        vision.TextReader(skiff.pack(det), skiff.pack(rec, dict=characters)).read(page) == expected
    )


def test_a_damaged_weight_never_gives_an_answer(tmp_path):
    content = bytearray(skiff.pack(dense(np.ones((64, 64)))))
    content[-100] ^= 1
    path = tmp_path / "m.skiff"
    path.write_bytes(content)
    predictor = skiff.Predictor(path)
    x = np.ones((1, 64), np.float32)
    for action in (
        lambda: predictor.run(x),
        lambda: predictor.run(x),
        lambda: skiff.Predictor(path, device="auto").run(x),
        lambda: skiff.pack(path),
        lambda: skiff.load(content),
    ):
        with pytest.raises(skiff.Error, match="damaged"):
            action()


def test_a_spoilt_file_is_told_by_its_cause():
    content = skiff.pack(dense(np.ones((4, 4))))
    assert struct.unpack_from("<8sQQ", content) == (b"\x89SKIFF\r\n", 1, len(content))
    for spoilt, cause in (
        (content[:-1], "truncated"),
        (content.replace(b"\r\n", b"\n"), "line ends"),
        (content.replace(b"dense", b"tense"), "index fails its checksum"),
    ):
        with pytest.raises(skiff.Error, match=cause):
            skiff.load(spoilt)


def test_an_open_model_outlives_its_file(tmp_path):
    path = tmp_path / "m.skiff"
    skiff.pack(dense(np.ones((64, 64))), path)
    model = skiff.load(path)
    skiff.pack(dense(np.zeros((2, 2))), path)
    assert (weights_in(model, 64) == 1).all()


def test_bad_requests_write_nothing(cli, tmp_path):
    model = save(convolution(), tmp_path / "model.onnx")
    copy = shutil.copy(model, tmp_path / "copy")
    output = tmp_path / "m.skiff"
    assert "mean must be" in cli("pack", model, "-o", output, "--mean", "x", status=1).stderr
    assert "no preset" in cli("pack", model, "-o", output, "--preset", "x", status=1).stderr
    assert "cannot write" in cli("pack", model, "-o", tmp_path / "no/m.skiff", status=1).stderr
    assert "would replace" in cli("pack", model, "-o", model, status=2).stderr
    with pytest.raises(skiff.Error, match="no setting 'colour'"):
        skiff.pack(model, output, colour="red")
    with pytest.raises(skiff.Error, match="choose fp32, fp16 or int8"):
        skiff.pack(model, output, weights="int4")
    assert sorted(tmp_path.iterdir()) == [copy, model]
    assert model.read_bytes() == copy.read_bytes()
