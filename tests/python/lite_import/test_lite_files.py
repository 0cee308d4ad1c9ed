"""Paddle-Lite's .nb files, held to the float models that they were made from."""

import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import skiff

FACE = [178, 65, 269, 176]  # in astronaut.png; model-labelled


def outputs(model, x, **options):
    return list(skiff.Predictor(model, **options).run(x).values())


def planes(picture, size, mean, deviation, bgr=True):
    pixels = np.asarray(picture.convert("RGB").resize(size, Image.BILINEAR), np.float32)
    pixels = ((pixels[..., ::-1] if bgr else pixels) - mean) / deviation
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def text_line(data, name):
    return planes(Image.open(data / "images" / name), (192, 48), 127.5, 127.5)


def noise(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)


def assert_near(found, expected, share):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= share * np.abs(expected).max()


def test_a_fused_classifier_agrees_with_its_float_twin(data):
    x = noise(3, 3, 48, 192)
    (found,) = outputs(data / "paddle/nb/ppocr_v2_cls_arm_v2.14rc_b.nb", x)
    assert_near(found, outputs(data / "paddle/ppocr_v2_cls", x)[0], 1e-4)


def test_an_int8_classifier_agrees_with_its_fake_quantised_twin(data):
    x = np.concatenate([text_line(data, "line_zh.jpg"), text_line(data, "line_zh_180.jpg")])
    (found,) = outputs(data / "paddle/nb/ppocr_v2_cls_int8_arm_v2.10rc.nb", x)
    assert_near(found, outputs(data / "paddle/ppocr_v2_cls_slim", x)[0], 1e-2)


def test_the_oldest_container_tells_the_direction_of_text(data):
    x = np.concatenate([text_line(data, "line_zh.jpg"), text_line(data, "line_zh_180.jpg")])
    scores, labels = outputs(data / "paddle/nb/ppocr_cls_arm_515f9a6.nb", x)
    assert scores.argmax(1).tolist() == labels.ravel().tolist() == [0, 1]


def test_one_model_in_two_containers(data):
    x = noise(2, 3, 128, 128) / 4
    (old,) = outputs(data / "paddle/nb/mask_classifier_arm_v2.6.1.nb", x)
    assert_near(old, outputs(data / "paddle/nb/mask_classifier_arm_v2.10rc.nb", x)[0], 1e-5)


def test_the_face_detector_finds_the_face(data):
    x = planes(Image.open(data / "images/astronaut.png"), (320, 240), 127, 128, bgr=False)
    scores, boxes = outputs(data / "paddle/nb/facedetection_arm_v2.10rc.nb", x)
    best = scores[0, :, 1].argmax()
    assert scores[0, best, 1] > 0.9
    np.testing.assert_allclose(boxes[0, best] * 512, FACE, atol=12)


def test_a_file_made_for_opencl_runs_on_the_cpu(data):
    """It has no twin, so this only holds the fast kernels to the reference ones."""
    model, x = data / "paddle/nb/gesture_det_opencl_9e12fd68.nb", noise(1, 3, 256, 256)
    expected = outputs(model, x, device="reference")
    assert len(expected) == 5
    for found, wanted in zip(outputs(model, x), expected, strict=True):
        assert_near(found, wanted, 1e-3)


def test_the_int8_models_read_a_sign(data, cli):
    folder = data / "paddle" / "nb"
    printed = cli(
        *("ocr", data / "images" / "text_stair_room.png"),
        *("--det", folder / "ppocr_v2_det_int8_arm_v2.10rc.nb"),
        *("--cls", folder / "ppocr_v2_cls_int8_arm_v2.10rc.nb"),
        *("--rec", folder / "ppocr_v2_rec_ch_int8_arm_v2.10rc.nb"),
        *("--dict", data / "labels" / "ppocr_keys_v1.txt"),
    )
    assert printed.stdout.replace(" ", "").split() == ["楼梯间", "STAIRROOM", "K3-F3-B"]


def as_container_1(content):
    """Puts the parameters' buffers behind one root table. Their offsets are relative, and hold."""
    end_of_graph = 26 + struct.unpack_from("<Q", content, 18)[0]
    at = end_of_graph + 4 + struct.unpack_from("<H", content, end_of_graph + 2)[0]
    header, count = struct.unpack_from("<HH", content, at)
    at += 2 + header
    # The root's offset, a vtable, a table of one field, and the length of that vector.
    packed = bytearray(struct.pack("<IHHHHiII", 12, 6, 8, 4, 0, 8, 4, count)) + bytes(4 * count)
    for item in range(24, 24 + 4 * count, 4):
        total, skipped = struct.unpack_from("<II", content, at)
        buffer = content[at + 4 + skipped : at + 4 + total]
        packed += bytes(-len(packed) % 8)
        root = len(packed) + struct.unpack_from("<I", buffer)[0]
        struct.pack_into("<I", packed, item, root - item)
        packed += buffer
        at += 4 + total
    return b"\x01" + content[1:end_of_graph] + packed


def test_container_1(data):
    content = (data / "paddle/nb/mask_classifier_arm_v2.10rc.nb").read_bytes()
    x = noise(1, 3, 128, 128)
    np.testing.assert_array_equal(outputs(as_container_1(content), x), outputs(content, x))


@pytest.mark.parametrize("version", ["v2.6.1", "v2.10rc"])
def test_a_cut_or_future_file_says_so(data, version):
    content = (data / f"paddle/nb/mask_classifier_arm_{version}.nb").read_bytes()
    for size in [*range(4, 40), *range(40, len(content), len(content) // 20), len(content) - 1]:
        with pytest.raises(skiff.Error, match="truncated"):
            skiff.load(content[:size])
    with pytest.raises(skiff.Unsupported, match="container version 3"):
        skiff.load(b"\x03" + content[1:])


@pytest.fixture
def paddlelite():
    python = os.environ.get("SKIFF_PADDLELITE_PYTHON")
    assert python, "scripts/test --full sets SKIFF_PADDLELITE_PYTHON to a Python with paddlelite"
    script = Path(__file__).with_name("run_paddlelite.py")
    return lambda *arguments: subprocess.run(
        [python, script, *map(str, arguments)], check=True, capture_output=True, timeout=300
    )


SOURCES = {
    "ppocr_v2_cls": (2, 3, 48, 192),
    "ppocr_v3_det": (1, 3, 96, 128),
    "ppocr_v2_rec_en": (1, 3, 32, 120),
    "pp_humanseg_v2_lite": (1, 3, 144, 256),
    "shufflenet_v2_imagenet": (1, 3, 224, 224),
}


def converted(paddlelite, data, tmp_path, name, *options):
    """The source model, an input for it, and the .nb file that Paddle-Lite makes of it."""
    folder = data / "paddle" / name
    source = next(folder.glob("*.pdmodel"), folder)
    paddlelite("convert", source, options[0], tmp_path / "made", *options[1:])
    batch, _, height, width = SOURCES[name]
    picture = Image.open(data / "images" / "text_stair_room.png")
    x = np.repeat(planes(picture, (width, height), 127.5, 127.5), batch, axis=0)
    return source, x, tmp_path / "made.nb"


@pytest.mark.full
@pytest.mark.parametrize("target", ["arm", "x86", "opencl,arm"])
@pytest.mark.parametrize("name", SOURCES)
def test_a_file_for_any_target_agrees_with_its_source(paddlelite, data, tmp_path, name, target):
    source, x, made = converted(paddlelite, data, tmp_path, name, target)
    assert_near(outputs(made, x)[0], outputs(source, x)[0], 1e-3)


@pytest.mark.full
@pytest.mark.parametrize("weights", ["QUANT_INT8", "QUANT_INT16"])
@pytest.mark.parametrize("name", ["ppocr_v3_det", "shufflenet_v2_imagenet"])
def test_quantised_weights_agree_with_paddle_lite(paddlelite, data, tmp_path, name, weights):
    _, x, made = converted(paddlelite, data, tmp_path, name, "x86", weights)
    np.save(tmp_path / "x.npy", x)
    paddlelite("run", made, tmp_path / "x.npy", tmp_path / "y.npy")
    assert_near(outputs(made, x)[0], np.load(tmp_path / "y.npy"), 1e-3)
