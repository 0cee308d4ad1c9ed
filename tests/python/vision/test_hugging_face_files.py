"""config.json and preprocessor_config.json."""

import json
import pickle

import numpy as np
import PIL.Image
import pytest
from vision_models import GREY, assert_settings, values_of, with_files

import skiff
from skiff.vision import Classifier, Segmenter, preprocess

NAMES = {"id2label": {"1": "bee 🐝", "0": "ant"}}


def repository(folder, config=None, processor=None, *outputs, **keywords):
    files = {"config.json": config, "preprocessor_config.json": processor}
    texts = {name: json.dumps(value) for name, value in files.items() if value is not None}
    return with_files(folder, texts, *outputs, **keywords)


def processed(folder, name, arguments):
    kind = {"image_processor_type": name + "ImageProcessor"} if name else {}
    return Classifier(repository(folder, None, kind | arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("ViT", {}, "fit=stretch size=224x224 interpolation=pillow-linear scale=1/255 std=0.5"),
        ("ViT", {"size": [8, 9], "do_rescale": False}, "size=9x8 scale=1"),
        ("ViT", {"do_resize": False, "size": 8, "do_normalize": False}, "fit=none mean=0"),
        ("ViT", {"rescale_factor": 0.00392156862745098}, "scale=0.00392156862745098"),
        ("DeiT", {}, "fit=squash crop-ratio=224/256 interpolation=pillow-cubic"),
        ("CLIP", {"size": 64, "crop_size": 64}, "fit=crop crop-ratio=64/64"),
        ("ConvNext", {"size": 224, "crop_pct": 0.9}, "fit=crop size=224x224 crop-ratio=224/248"),
        ("ConvNext", {"size": {"shortest_edge": 384}}, "fit=stretch size=384x384"),
        ("PoolFormer", {}, "fit=crop crop-ratio=224/248"),
        ("Levit", {}, "crop-ratio=224/256"),
        ("MobileViT", {"size": 288}, "crop-ratio=256/288 channels=bgr mean=0"),
        ("EfficientNet", {}, "interpolation=pillow-nearest std=0.25,0.25,0.25"),
        ("Detr", {"size": 600, "max_size": 900}, "fit=within size=600x900"),
        ("Yolos", {}, "size=800x1333 multiple=16 rounding=down"),
        ("RTDetr", {"image_mean": [1, 2, 3]}, "fit=stretch size=640x640 mean=0"),
        (
            "Detr",
            {"size": {"max_height": 8, "max_width": 9}, "pad_size": {"height": 8, "width": 9}},
            "fit=corner size=9x8 fill=zero",
        ),
        (
            "",
            {"size": {"height": 8, "width": 9}, "image_mean": 1, "image_std": 2},
            "size=9x8 std=2",
        ),
    ],
)
def test_processors(tmp_path, name, arguments, expected):
    task = processed(tmp_path, name, arguments)
    assert_settings(task, **dict(pair.split("=") for pair in expected.split()))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Donut", {}, "lacks the processor DonutImageProcessor"),
        ("ViT", {"do_thumbnail": True}, "lacks what 'do_thumbnail'"),
        ("ViT", {"do_normalise": False}, "is it 'do_normalize'"),
        ("ViT", {"mean": [1, 2, 3]}, "'mean' has no effect"),
        ("ViT", {"size": {"height": 8}}, "'width' is missing"),
        ("ViT", {"resample": 5}, "interpolation must be one of"),
        ("DPT", {"keep_aspect_ratio": True}, "lacks what 'keep_aspect_ratio'"),
        ("", {"size": 256, "crop_size": 224}, "may be a square or the shorter side"),
        ("", {"do_normalize": True}, "'image_mean' is missing"),
    ],
)
def test_what_skiff_lacks_is_refused(tmp_path, name, arguments, message):
    with pytest.raises(skiff.Error, match=message):
        processed(tmp_path, name, arguments)


@pytest.mark.parametrize(("name", "number"), [("nearest", 0), ("lanczos", 1)])
def test_a_squashed_picture_is_pillows(name, number):
    pixels = np.random.default_rng(0).integers(90, 160, (47, 31, 3), np.uint8)
    expected = np.asarray(PIL.Image.fromarray(pixels).resize((20, 20), number))[2:18, 2:18]
    found = preprocess(
        pixels, fit="squash", size=16, crop_ratio=0.8, interpolation=f"pillow-{name}", scale=1
    )
    assert np.abs(found[0].transpose(1, 2, 0) - expected).max() <= 1


def test_timm(tmp_path):
    steps = {"input_size": [3, 224, 224], "crop_pct": 0.95, "mean": [0, 0, 0]}
    steps |= {"test_input_size": [3, 288, 288], "test_crop_pct": 1.0}
    config = {"pretrained_cfg": steps, "label_names": ["ant", "bee"]}
    task = Classifier(repository(tmp_path, config))
    assert_settings(task, crop_ratio="224/235", interpolation="pillow-cubic", labels="2 names")
    task = Classifier(repository(tmp_path, config, shape=(1, 3, 288, 288)))
    assert_settings(task, size="288x288", crop_ratio="288/288", mean="0,0,0")


@pytest.mark.parametrize("below", ["", "onnx"])
def test_the_files_travel_with_the_model(tmp_path, below):
    path = repository(tmp_path, NAMES | {"model_type": "bit"}, {"size": 256}, below=below)
    for source in path, skiff.pack(path), pickle.loads(pickle.dumps(skiff.load(path))):
        task = Classifier(source)
        assert_settings(task, crop_ratio="224/256")
        assert task.classify(GREY)[0].label == "bee 🐝"
    assert "labels" not in values_of(Classifier(skiff.pack(skiff.pack(path), config="none")))


def test_files_above_another_folder_are_another_models(tmp_path):
    assert "labels" not in values_of(Classifier(repository(tmp_path, NAMES, below="other")))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        "// no JSON",
        '{"size": 3, "key": "secret"}',
        '{"vocab_size": 9, "id2label": {"0": "x"}}',
    ],
)
def test_an_unrelated_config_is_neither_read_nor_stored(tmp_path, text):
    path = with_files(tmp_path, {"config.json": text})
    assert Classifier(path).classify(GREY)[0].label == ""
    assert skiff.load(skiff.pack(path)).metadata == {}


def test_a_torn_config_is_refused(tmp_path):
    with pytest.raises(skiff.Error, match=r"config\.json.*parse error at line 1"):
        Classifier(with_files(tmp_path, {"config.json": json.dumps(NAMES)[:-1]}))


@pytest.mark.parametrize(
    ("problem", "best"), [("multi_label_classification", 0.8808), ("regression", 2), (None, 0.7311)]
)
def test_problem_type(tmp_path, problem, best):
    path = repository(tmp_path, NAMES | {"problem_type": problem}, None, np.float32([[1, 2]]))
    assert Classifier(path).classify(GREY)[0].score == pytest.approx(best, abs=1e-4)


def test_a_model_for_another_task_is_refused(tmp_path):
    with pytest.raises(skiff.Error, match="made to estimate depth, not to segment"):
        Segmenter(repository(tmp_path, {"architectures": ["DPTForDepthEstimation"]}))
