"""With default settings on OpenCL, trained models are within 1e-2 of fp32 on real pictures."""

import numpy as np
import pytest

import skiff
from skiff import vision

PHOTOS = ["tabby_cat.jpg", "bald_eagle.jpg", "pelican.jpg", "coffee.png", "dog_bicycle_truck.jpg"]
PEOPLE = ["astronaut.png", "dog_bicycle_truck.jpg"]
PAGES = ["text_stair_room.png", "text_en_paragraph.jpg", "text_product_label.jpg"]
LINES = ["line_zh.jpg", "line_zh_180.jpg", "line_en.jpg"]
DIGITS = [f"digit_{digit}.jpg" for digit in (0, 3, 5, 7)]

IMAGENET = PHOTOS, {"preset": "imagenet"}
CAFFE = PHOTOS, {"preset": "caffe"}
DETECTION = PAGES, {"preset": "ppocr-det"}
DIRECTION = LINES, {"preset": "ppocr-cls"}
RECOGNITION = LINES, {"preset": "ppocr-rec", "size": "480x32"}


def centred(size):
    return PEOPLE, {"preset": "paddle-seg", "size": size}


MODELS = {
    "onnx/derived_squeezenet_qdq.onnx": CAFFE,
    "onnx/mnist-8.onnx": (DIGITS, {"channels": "grey"}),
    "onnx/picodet_xs_416.onnx": (PHOTOS[::-1], {"preset": "paddle-detection", "size": "416"}),
    "onnx/ppocr_v2_cls.onnx": DIRECTION,
    "onnx/ppocr_v2_rec_en.onnx": RECOGNITION,
    "onnx/ppocr_v3_det.onnx": DETECTION,
    "onnx/shufflenet-v2-12-int8.onnx": IMAGENET,
    "onnx/squeezenet_fp16.onnx": CAFFE,
    "onnx/super_resolution_espcn.onnx": (
        PHOTOS,
        {"channels": "grey", "fit": "stretch", "size": "224"},
    ),
    "onnx/ultraface_rfb_320.onnx": (PEOPLE, {"preset": "ssd", "size": "320x240"}),
    "paddle/blazeface": (PEOPLE, {"preset": "blazeface"}),
    "paddle/mtcnn/ONet.pdmodel": centred("48"),
    "paddle/mtcnn/PNet.pdmodel": centred("128"),
    "paddle/mtcnn/RNet.pdmodel": centred("24"),
    "paddle/nb/facedetection_arm_v2.10rc.nb": centred("320x240"),
    "paddle/nb/mask_classifier_arm_v2.10rc.nb": centred("128"),
    "paddle/nb/mask_classifier_arm_v2.6.1.nb": centred("128"),
    "paddle/nb/ppocr_cls_arm_515f9a6.nb": DIRECTION,
    "paddle/nb/ppocr_v2_cls_arm_v2.14rc_b.nb": DIRECTION,
    "paddle/nb/ppocr_v2_cls_int8_arm_v2.10rc.nb": DIRECTION,
    "paddle/nb/ppocr_v2_det_int8_arm_v2.10rc.nb": DETECTION,
    "paddle/nb/ppocr_v2_rec_ch_int8_arm_v2.10rc.nb": RECOGNITION,
    "paddle/pp_humanseg_v2_lite": centred("256x144"),
    "paddle/ppocr_v2_cls": DIRECTION,
    "paddle/ppocr_v2_cls_slim": DIRECTION,
    "paddle/ppocr_v2_rec_en": RECOGNITION,
    "paddle/ppocr_v3_det": DETECTION,
    "paddle/shufflenet_v2_imagenet": IMAGENET,
}


def worst_error(path, pictures, settings):
    """The predictor under test first warms up, as programs do."""
    model = skiff.load(path)
    default, exact = skiff.Predictor(model, "opencl"), skiff.Predictor(model, "opencl", "fp32")
    inputs = [vision.preprocess(p, **settings).astype(model.inputs[0].dtype) for p in pictures]
    default.run(np.zeros_like(inputs[0]))
    errors = []
    for x in inputs:
        for found, expected in zip(default.run(x).values(), exact.run(x).values(), strict=True):
            assert found.shape == expected.shape
            if expected.any():
                errors.append(np.abs(found - expected).max() / np.abs(expected).max())
    return max(errors)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "name",
    [pytest.param(m, marks=() if m == "onnx/mnist-8.onnx" else pytest.mark.full) for m in MODELS],
)
def test_a_trained_model(name, data):
    pictures, settings = MODELS[name]
    assert worst_error(data / name, [data / "images" / p for p in pictures], settings) <= 1e-2


@pytest.mark.full
@pytest.mark.parametrize("name", [m for m in MODELS if "picodet" in m or "imagenet" in m])
def test_the_pictures_that_are_not_checked(name, data):
    pictures = sorted((data / "imagenet-sample").glob("*.jpg"))
    assert worst_error(data / name, pictures, MODELS[name][1]) <= 1e-2
