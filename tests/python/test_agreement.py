"""Whole networks give ONNX Runtime's answers on every device, storage and precision.

A Paddle model is held to its ONNX twin, or without one to Skiff's reference kernels. Each OpenCL
target compiles its own programs, so all but a few of those cases are marked `full`. The targets in
fp16 name it, which turns Skiff's own check off; test_half_precision.py covers the default.
"""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from PIL import Image
from small_models import make_model

import skiff
from bench import zoo

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CENTERED = (0.5, 0.5)

TARGETS = {"cpu": {"device": "cpu", "precision": "fp32"}} | {
    f"{storage}-{precision}": {
        "device": "opencl",
        "precision": precision,
        "opencl_storage": storage,
        "strict": True,
    }
    for storage in ("image", "buffer")
    for precision in ("fp32", "fp16")
}

# The largest error, as a share of the largest output.
TOLERANCE = {"fp32": 1e-3, "fp16": 3e-2}

# Pictures with the width and height to give them, and the mean and deviation of their pixels.
PAGES = [("text_stair_room.png", 288, 192), ("text_en_paragraph.jpg", 352, 64)], IMAGENET
LINES = [("line_zh.jpg", 192, 48), ("line_zh_180.jpg", 136, 48)], CENTERED
SENTENCES = [("line_en.jpg", 746, 32), ("line_en.jpg", 501, 32)], CENTERED

# Each model's inputs, and the ONNX file that gives its expected outputs.
TRAINED = {
    "onnx/ppocr_v3_det.onnx": (PAGES, "ppocr_v3_det"),
    "paddle/ppocr_v3_det": (PAGES, "ppocr_v3_det"),
    "onnx/ppocr_v2_cls.onnx": (LINES, "ppocr_v2_cls"),
    "paddle/ppocr_v2_cls": (LINES, "ppocr_v2_cls"),
    "onnx/ppocr_v2_rec_en.onnx": (SENTENCES, "ppocr_v2_rec_en"),
    "onnx/picodet_xs_416.onnx": (
        ([("dog_bicycle_truck.jpg", 416, 416)], IMAGENET),
        "picodet_xs_416",
    ),
    "onnx/ultraface_rfb_320.onnx": (([("astronaut.png", 320, 240)], CENTERED), "ultraface_rfb_320"),
    "paddle/shufflenet_v2_imagenet": (([("tabby_cat.jpg", 224, 224)], IMAGENET), None),
    "paddle/pp_humanseg_v2_lite": (([("astronaut.png", 256, 144)], CENTERED), None),
}

# Every OpenCL target, with attention and norms, transposed convolutions and resizing among them.
QUICK = {
    ("paddle/ppocr_v2_cls", "image-fp32"),
    ("squeezenet1_1", "buffer-fp16"),
    ("vit_tiny", "buffer-fp32"),
    ("onnx/ppocr_v3_det.onnx", "buffer-fp32"),
    ("onnx/ultraface_rfb_320.onnx", "image-fp16"),
}


def on_every_target(models):
    def marks(model, target):
        return () if target == "cpu" or (model, target) in QUICK else pytest.mark.full

    cases = [pytest.param(m, t, marks=marks(m, t)) for m in models for t in TARGETS]
    return pytest.mark.parametrize(("name", "target"), cases)


def as_tensor(picture, normalisation):
    mean, deviation = normalisation
    pixels = (np.asarray(picture.convert("RGB")) / 255 - mean) / deviation
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def center_crop(path):
    picture = Image.open(path).convert("RGB")
    size = [round(side * 256 / min(picture.size)) for side in picture.size]
    left, top = ((side - 224) // 2 for side in size)
    resized = picture.resize(size, Image.Resampling.BILINEAR)
    return as_tensor(resized.crop((left, top, left + 224, top + 224)), IMAGENET)


def run_onnxruntime(model, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    return session.run(None, {session.get_inputs()[0].name: x})


def assert_agree(found, expected, target):
    tolerance = TOLERANCE[TARGETS[target]["precision"]]
    for (name, output), wanted in zip(found.items(), expected, strict=True):
        assert output.shape == wanted.shape, name
        assert np.abs(output - wanted).max() <= tolerance * np.abs(wanted).max(), name


def assert_same_text_pixels(found, expected):
    """At the edge of a text the detector's sigmoid is steep. Rounding its convolutions' operands
    to fp16 moves a probability there by over 0.1 in ONNX Runtime too, but changes few decisions."""
    text = expected > 0.3
    assert text.sum() > 1000
    assert ((found > 0.3) != text).sum() <= 0.01 * text.sum()


@functools.lru_cache(maxsize=1)
def zoo_case(name):
    model = zoo.make(name).SerializeToString()
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), dtype=np.float32)
    return skiff.load(model), x, run_onnxruntime(model, x)


@on_every_target(zoo.NETWORKS)
def test_a_zoo_network(name, target):
    model, x, expected = zoo_case(name)
    assert_agree(skiff.Predictor(model, **TARGETS[target]).run(x), expected, target)


@on_every_target(TRAINED)
def test_a_trained_model_at_each_size(name, target, data):
    (pictures, normalisation), twin = TRAINED[name]
    # The recogniser's recurrent layers stay on the CPU.
    options = TARGETS[target] | ({"strict": False} if "_rec_" in name else {})
    predictor = skiff.Predictor(data / name, **options)
    for file, *size in pictures:
        x = as_tensor(Image.open(data / "images" / file).resize(size), normalisation)
        if twin:
            expected = run_onnxruntime(data / "onnx" / f"{twin}.onnx", x)
        else:
            expected = skiff.Predictor(predictor.model, "reference").run(x).values()
        found = predictor.run(x)
        if "_det" in name and target.endswith("fp16"):
            assert_same_text_pixels(*found.values(), *expected)
        else:
            assert_agree(found, expected, target)


def winograd_case():
    """A layer with enough work that the cost model gives it to Winograd's algorithm."""
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 128, 56, 56), np.float32)
    weights = {"w": random.standard_normal((128, 128, 3, 3), np.float32)}
    conv = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    model = make_model([conv], {"x": x.shape}, {"y": x.shape}, weights).SerializeToString()
    return skiff.load(model), x, run_onnxruntime(model, x)


def run_in_fp32(model, x):
    return skiff.Predictor(model, "opencl", "fp32", strict=True).run(x)


def kernels_of(model, x):
    return [step.kernel for step in skiff.Predictor(model, "opencl", "fp32").profile(x)]


def test_a_phones_kernels(monkeypatch):
    """A CPU's driver takes one tile, and never Winograd. As an Adreno it asks the cost model.

    A process reads the family when it lists the devices, so this test has a process of its own.
    """
    monkeypatch.setenv("SKIFF_OPENCL_FAMILY", "adreno")
    layer = winograd_case()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert "winograd_output" in pool.submit(kernels_of, *layer[:2]).result()
        for model, x, expected in (layer, zoo_case("resnet18")):
            assert_agree(pool.submit(run_in_fp32, model, x).result(), expected, "image-fp32")


def top_classes(data, target, pictures):
    predictor = skiff.Predictor(data / "paddle" / "shufflenet_v2_imagenet", **TARGETS[target])
    return np.array([next(iter(predictor.run(center_crop(p)).values())).argmax() for p in pictures])


@pytest.mark.parametrize("target", ["cpu", "image-fp16"])
def test_shufflenet_knows_the_four_photos(target, data):
    names = ["tabby_cat.jpg", "bald_eagle.jpg", "pelican.jpg", "coffee.png"]
    found = top_classes(data, target, [data / "images" / name for name in names])
    assert found.tolist() == [281, 22, 144, 967]


@pytest.mark.full
@pytest.mark.parametrize("target", ["image-fp16", "buffer-fp16"])
def test_fp16_keeps_shufflenets_top_class(target, data):
    pictures = sorted((data / "imagenet-sample").glob("*.jpg"))
    assert len(pictures) == 200
    assert (top_classes(data, target, pictures) == top_classes(data, "cpu", pictures)).sum() >= 198
