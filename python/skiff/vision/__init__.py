"""From a picture to an answer: classes, boxes, masks and text.

    for line in skiff.vision.TextReader().read("receipt.jpg"):
        print(line.text)

A task takes a Model or anything that `skiff.load` does, and two kinds of keyword argument:
Predictor's (`device="opencl"`), and the settings of docs/vision.md with underscores for hyphens
(`labels="coco.txt"`, `size=(320, 240)`, `crop_ratio=0.95`).
"""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skiff import _native
from skiff._image import Image, Pages, Picture, pages
from skiff._settings import native_settings
from skiff.vision._classifier import Class, Classifier
from skiff.vision._depth_estimator import DepthEstimator
from skiff.vision._detector import Detection, Detector, draw_detections
from skiff.vision._segmenter import Region, Segmentation, Segmenter
from skiff.vision._task import Setting
from skiff.vision._text_reader import (
    TextDetector,
    TextLine,
    TextReader,
    TextRecognizer,
    TextWord,
    native_lines,
    plain_text,
)

__all__ = [
    "Class",
    "Classifier",
    "DepthEstimator",
    "Detection",
    "Detector",
    "Image",
    "Pages",
    "Region",
    "Segmentation",
    "Segmenter",
    "Setting",
    "TextDetector",
    "TextLine",
    "TextReader",
    "TextRecognizer",
    "TextWord",
    "draw",
    "pages",
    "plain_text",
    "preprocess",
]


def preprocess(picture: Picture, **settings: Any) -> NDArray[np.float32]:
    """Resizes and normalises a picture for a model that you run yourself, as [1, 3, H, W]."""
    image = Image(picture)
    return _native.preprocess(image._native, native_settings(settings))


def draw(
    picture: Picture,
    answer: Sequence[Class] | Sequence[Detection] | Sequence[TextLine] | Segmentation,
) -> Image:
    """A copy of the picture with a task's answer drawn on it."""
    image = Image(picture)
    if isinstance(answer, Segmentation):
        regions = [astuple(region) for region in answer.regions]
        return image._derive(_native.draw_mask(image._native, answer.mask, regions))
    items: Sequence[Any] = answer
    if all(isinstance(item, Class) for item in items):
        return image._derive(_native.draw_classes(image._native, [astuple(item) for item in items]))
    if all(isinstance(item, Detection) for item in items):
        return draw_detections(image, items)
    if all(isinstance(item, TextLine) for item in items):
        return image._derive(_native.draw_lines(image._native, native_lines(items)))
    raise TypeError("expected what classify, detect, segment or read returned")
