"""Trained ONNX models give their known answers."""

import wave

import numpy as np
import pytest
from onnx_graphs import run
from PIL import Image

import skiff

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
PHOTOS = ("tabby_cat.jpg", "bald_eagle.jpg", "pelican.jpg", "coffee.png")


def pixels(data, name, size=None):
    picture = Image.open(data / "images" / name).convert("RGB")
    return np.asarray(picture.resize(size or picture.size, Image.BILINEAR), np.float32)


def batch(rows):
    return np.ascontiguousarray(rows.transpose(2, 0, 1)[None])


def centre_crop(data, name):
    height, width = pixels(data, name).shape[:2]
    width, height = (round(side * 256 / min(height, width)) for side in (width, height))
    top, left = (height - 224) // 2, (width - 224) // 2
    return pixels(data, name, (width, height))[top : top + 224, left : left + 224]


def text_line(data, name, height):
    rows, columns = pixels(data, name).shape[:2]
    return batch(
        pixels(data, name, (round(columns * height / rows), height))[..., ::-1] / 127.5 - 1
    )


def read_text(probabilities, letters):
    best = probabilities[0].argmax(1)
    return "".join(letters[i - 1] for i in best[np.diff(best, prepend=0) != 0] if i)


def test_mnist(data):
    for digit in (0, 3, 5, 7):
        x = batch(pixels(data, f"digit_{digit}.jpg")[..., :1] / 255)
        assert run(data / "onnx/mnist-8.onnx", x)[0].argmax() == digit


@pytest.mark.parametrize(
    ("name", "cats"),
    [
        # Tabby and Egyptian cat, which this model cannot tell apart.
        ("shufflenet-v2-12-int8", (281, 285)),
        ("squeezenet_fp16", (281,)),
        ("derived_squeezenet_qdq", (281,)),
    ],
)
def test_classifiers(data, name, cats):
    predictor = skiff.Predictor(data / "onnx" / f"{name}.onnx")
    classes = []
    for photo in PHOTOS:
        x = centre_crop(data, photo)
        x = (x / 255 - MEAN) / STD if "shufflenet" in name else x[..., ::-1] - [104, 117, 123]
        (scores,) = predictor.run(batch(x).astype(predictor.inputs[0].dtype)).values()
        classes.append(scores.argmax())
    assert classes[0] in cats
    assert classes[1:] == [22, 144, 967]


def test_face_detector(data):
    x = batch((pixels(data, "astronaut.png", (320, 240)) - 127) / 128)
    scores, boxes = run(data / "onnx/ultraface_rfb_320.onnx", x)
    best = scores[0, :, 1].argmax()
    assert scores[0, best, 1] > 0.99
    np.testing.assert_allclose(boxes[0, best] * 512, [180, 62, 268, 174], atol=4)


def test_object_detector(data):
    x = batch((pixels(data, "dog_bicycle_truck.jpg", (416, 416)) / 255 - MEAN) / STD)
    scores = np.concatenate(run(data / "onnx/picodet_xs_416.onnx", x)[:4], 1)[0].max(0)
    bicycle, car, dog = 1, 2, 16
    assert set(scores.argsort()[-3:]) == {bicycle, car, dog}


def test_text_detector(data):
    x = batch((pixels(data, "text_stair_room.png", (288, 192))[..., ::-1] / 255 - MEAN) / STD)
    rows = (run(data / "onnx/ppocr_v3_det.onnx", x)[0][0, 0] > 0.3).any(1)
    np.testing.assert_allclose(np.flatnonzero(np.diff(rows)), [47, 65, 87, 96, 117, 130], atol=2)


def test_text_direction(data):
    lines = [pixels(data, name, (192, 48)) for name in ("line_zh.jpg", "line_zh_180.jpg")]
    x = np.concatenate([batch(line[..., ::-1] / 127.5 - 1) for line in lines])
    assert run(data / "onnx/ppocr_v2_cls.onnx", x)[0].argmax(1).tolist() == [0, 1]


def test_text_reader(data):
    letters = [*(data / "labels/ppocr_en_dict.txt").read_text().splitlines(), " "]
    (y,) = run(data / "onnx/ppocr_v2_rec_en.onnx", text_line(data, "line_en.jpg", 32))
    assert read_text(y, letters).startswith("To facilitate the shot type analysis in videos")


def test_super_resolution_beats_bicubic(data):
    whole = Image.open(data / "images/dog_bicycle_truck.jpg").convert("L").resize((672, 672))
    small = whole.resize((224, 224), Image.BICUBIC)
    (y,) = run(data / "onnx/super_resolution_espcn.onnx", np.float32(small)[None, None] / 255)
    restored, enlarged = y[0, 0] * 255, np.float32(small.resize(whole.size, Image.BICUBIC))
    assert np.std(restored - np.float32(whole)) < np.std(enlarged - np.float32(whole))


def test_voice_activity(data):
    with wave.open(str(data / "audio/jfk.wav")) as audio:
        samples = np.frombuffer(audio.readframes(audio.getnframes()), np.int16)
    samples = np.pad(samples / np.float32(32768), (64, 0))
    predictor = skiff.Predictor(data / "onnx/silero_vad_16k_op15.onnx")
    state, voiced = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples) - 575, 512):
        inputs = {
            "input": samples[None, start : start + 576],
            "state": state,
            "sr": np.array(16000),
        }
        probability, state = predictor.run(inputs).values()
        voiced.append(probability.item() > 0.5)
    assert (sum(voiced), len(voiced)) == (233, 343)
