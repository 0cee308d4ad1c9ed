"""Trained models on real pictures."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
import pytest

import skiff
from bench.ocr_text import edit_distance
from skiff.vision import Classifier, Detector, Image, Segmenter, TextReader, draw

DEVICES = ["cpu", pytest.param("opencl", marks=pytest.mark.full)]

PARAGRAPH = [
    "3 MovieShots Dataset",
    "To facilitate the shot type analysis in videos, we collect MovieShots, a large-scale",
    "shot type annotation set that contains 46K shots from 7858 movies. The details",
    "of this dataset are specified as follows.",
]
CLASSES = {"tabby_cat.jpg": 281, "bald_eagle.jpg": 22, "pelican.jpg": 144, "coffee.png": 967}
FACE = (178, 65, 269, 176)


def open_reader(data, **keywords):
    models = [data / "paddle" / f"ppocr_{name}" for name in ("v3_det", "v2_rec_en", "v2_cls")]
    return TextReader(*models, **{"dict": data / "labels/ppocr_en_dict.txt", **keywords})


@pytest.fixture(scope="module")
def reader(data):
    return open_reader(data)


@pytest.fixture(scope="module")
def paragraph(data):
    return PIL.Image.open(data / "images/text_en_paragraph.jpg")


def error_rate(lines, expected):
    return edit_distance("\n".join(line.text for line in lines), "\n".join(expected)) / sum(
        map(len, expected)
    )


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_shufflenet(data, device):
    model = data / "paddle/shufflenet_v2_imagenet"
    task = Classifier(model, labels=data / "labels/imagenet1k.txt", device=device, strict=True)
    best = {name: task.classify(data / "images" / name)[0] for name in CLASSES}
    assert {name: found.index for name, found in best.items()} == CLASSES
    assert best["coffee.png"].label == "espresso"


@pytest.mark.parametrize("device", DEVICES)
def test_a_float16_model(data, device):
    task = Classifier(data / "onnx/squeezenet_fp16.onnx", preset="caffe", device=device)
    assert {name: task.classify(data / "images" / name)[0].index for name in CLASSES} == CLASSES


def test_a_grey_model(data):
    task = Classifier(data / "onnx/mnist-8.onnx", preset="plain")
    digits = [0, 3, 5, 7]
    assert [
        task.classify(data / f"images/digit_{digit}.jpg")[0].index for digit in digits
    ] == digits


@pytest.mark.parametrize("device", DEVICES)
def test_picodet(data, device):
    labels = data / "labels/coco80.txt"
    task = Detector(data / "onnx/picodet_xs_416.onnx", labels=labels, device=device)
    boxes = {found.label: found.box for found in task.detect(data / "images/dog_bicycle_truck.jpg")}
    assert boxes["dog"] == pytest.approx((134, 220, 315, 542), abs=15)
    assert boxes["bicycle"] == pytest.approx((131, 113, 568, 421), abs=15)
    assert boxes["car"] == pytest.approx((463, 77, 697, 169), abs=15)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["paddle/blazeface", "onnx/ultraface_rfb_320.onnx"])
def test_one_face(data, model, device):
    [face] = Detector(data / model, device=device).detect(data / "images/astronaut.png")
    assert face.box == pytest.approx(FACE, abs=15)


def test_labels_must_fit_the_classes_of_paddles_nms(data, tmp_path):
    model = shutil.copytree(
        data / "paddle/blazeface", tmp_path / "model", copy_function=shutil.copyfile
    )

    def label_with(text):
        (tmp_path / "labels.txt").write_text(text)
        task = Detector(model, labels=tmp_path / "labels.txt")
        return task.detect(data / "images/astronaut.png")[0].label

    assert label_with("background\nface") == label_with("1 face") == "face"
    with pytest.raises(skiff.Error, match="3 labels, but the model has 2 classes"):
        label_with("name\nbackground\nface")

    # PaddleDetection 2 puts the background last, and its lists leave that out.
    attribute = b"background_label\x10\x00\x18"
    graph = (model / "__model__").read_bytes()
    (model / "__model__").write_bytes(graph.replace(attribute + b"\0", attribute + b"\1"))
    assert label_with("wall") == label_with("wall\nbackground") == "wall"
    with pytest.raises(skiff.Error, match="2 labels, but the model has 1 classes"):
        label_with("name\nwall")


@pytest.mark.parametrize("device", DEVICES)
def test_humanseg(data, device):
    task = Segmenter(data / "paddle/pp_humanseg_v2_lite", device=device)
    mask = task.segment(data / "images/astronaut.png").mask
    assert mask[80:160, 190:260].all()  # her face
    assert mask[280:400, 120:260].all()  # her suit
    assert not mask[:200, :100].any()  # the flag
    assert not mask[:200, 350:].any()  # the shuttle


@pytest.mark.parametrize("device", DEVICES)
def test_ocr(data, paragraph, device):
    task = open_reader(data, device=device)
    lines = task.read(paragraph)
    assert len(lines) == 4
    assert error_rate(lines, PARAGRAPH) <= 0.02
    # This recogniser knows no Chinese. The tests of .nb files read the sign's first line.
    sign = task.read(data / "images/text_stair_room.png")
    assert [line.text for line in sign] == ["STAIR ROOM", "K3-F3-B"]


def test_a_picture_of_one_line(data, reader):
    assert error_rate(reader.read(data / "images/line_en.jpg"), PARAGRAPH[1:2]) <= 0.05


@pytest.mark.parametrize("width", [100, 160, 320])
def test_a_recogniser_of_fixed_width_neither_doubles_nor_loses_letters(data, paragraph, width):
    rec = onnx.load(data / "onnx/ppocr_v2_rec_en.onnx")
    rec.graph.input[0].type.tensor_type.shape.dim[3].dim_value = width
    dictionary = data / "labels/ppocr_en_dict.txt"
    task = TextReader(data / "paddle/ppocr_v3_det", rec.SerializeToString(), dict=dictionary)
    # The sign starts with a line of Chinese, which this recogniser cannot read.
    lines = task.read(data / "images/text_stair_room.png")[-2:] + task.read(paragraph)[-1:]
    expected = ["STAIR ROOM", "K3-F3-B", PARAGRAPH[-1]]
    assert [line.text.replace(" ", "") for line in lines] == [
        line.replace(" ", "") for line in expected
    ]


@pytest.mark.parametrize("degrees", [8, -20, 90, 180, 270])
def test_turned_pages_keep_their_reading_order(reader, paragraph, degrees):
    page = paragraph.rotate(degrees, PIL.Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    lines = reader.read(page)
    assert error_rate(lines, PARAGRAPH) <= 0.06
    (x0, y0), (x1, y1) = lines[1].corners[:2]
    assert (np.degrees(np.arctan2(y0 - y1, x1 - x0)) - degrees + 180) % 360 == pytest.approx(
        180, abs=2
    )


def test_batches_change_nothing(data, reader, paragraph):
    page = np.vstack([paragraph] * 3)
    batched = open_reader(data, rec_batch=2, cls_batch=5).read(page)
    assert [line.text for line in batched] == [line.text for line in reader.read(page)]
    assert error_rate(batched, PARAGRAPH * 3) <= 0.05


def test_threads_may_share_a_task(reader, paragraph):
    image = Image(paragraph)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(reader.read, [image] * 3)) == [reader.read(image)] * 3


def test_dictionaries(data, reader, paragraph, tmp_path):
    text = (data / "labels/ppocr_en_dict.txt").read_text()
    (tmp_path / "windows.txt").write_bytes(("\ufeff" + text[:-1].replace("\n", " \r\n")).encode())
    assert open_reader(data, dict=tmp_path / "windows.txt").read(paragraph) == reader.read(
        paragraph
    )
    with pytest.raises(
        skiff.Error, match="6623 entries, but a recogniser with 97 classes needs 95"
    ):
        open_reader(data, dict=data / "labels/ppocr_keys_v1.txt")
    for extra in "\n" + text, "§\n" + text, text + "§\n":
        (tmp_path / "long.txt").write_text(extra)
        with pytest.raises(skiff.Error, match="96 entries, which is one too many"):
            open_reader(data, dict=tmp_path / "long.txt")
    with pytest.raises(skiff.Error, match="brings no dictionary; set dict"):
        open_reader(data, dict=None)


def test_a_strip_of_text_is_read_whole(reader):
    expected = " ".join(["the ferry leaves the harbour at seven"] * 34)
    strip = PIL.Image.new("L", (10000, 20), "white")
    font = PIL.ImageFont.truetype("DejaVuSans.ttf", 15)
    PIL.ImageDraw.Draw(strip).text((4, 1), expected, font=font)
    text = "".join(line.text for line in reader.read(strip))
    # At this size the model overlooks spaces, in short lines too.
    assert edit_distance(text.replace(" ", ""), expected.replace(" ", "")) <= 0.01 * len(expected)


def test_a_twelve_megapixel_page(reader, paragraph):
    page = PIL.Image.new("RGB", (4000, 3000), "white")
    page.paste(paragraph.resize((709 * 5, 132 * 5), PIL.Image.Resampling.BICUBIC), (200, 900))
    assert error_rate(reader.read(np.asarray(page)), PARAGRAPH) <= 0.03


@pytest.mark.parametrize("size", [(1, 1), (10000, 20), (20, 10000), (600, 800)])
def test_blank_pictures_hold_nothing(data, reader, size):
    blank = np.full(size[::-1], 255, np.uint8)
    assert reader.read(blank) == []
    for model in ("paddle/blazeface", "onnx/picodet_xs_416.onnx"):
        assert Detector(data / model).detect(blank) == []
    result = Segmenter(data / "paddle/pp_humanseg_v2_lite").segment(blank)
    assert result.mask.shape == blank.shape
    assert result.mask.mean() < 0.5
    assert draw(blank, result).width == size[0]
    classes = Classifier(data / "paddle/shufflenet_v2_imagenet").classify(blank)
    assert classes[0].score < 0.1
    assert draw(blank, classes).height == size[1]
