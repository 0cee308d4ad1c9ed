"""From a picture to an answer: classes, boxes, masks and text.

    reader = skiff.vision.TextReader(det="det", rec="rec", dict="characters.txt")
    for line in reader.read("receipt.jpg"):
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
from skiff._image import Image, Picture
from skiff._settings import native_settings
from skiff.vision._classifier import Class, Classifier
from skiff.vision._depth_estimator import DepthEstimator
from skiff.vision._detector import Detection, Detector
from skiff.vision._segmenter import Region, Segmentation, Segmenter
from skiff.vision._task import Setting
from skiff.vision._text_reader import TextLine, TextReader

__all__ = [
    "Class",
    "Classifier",
    "DepthEstimator",
    "Detection",
    "Detector",
    "Image",
    "Region",
    "Segmentation",
    "Segmenter",
    "Setting",
    "TextLine",
    "TextReader",
    "draw",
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
    painters = {
        Class: _native.draw_classes,
        Detection: _native.draw_detections,
        TextLine: _native.draw_lines,
    }
    for kind, paint in painters.items():
        if all(isinstance(item, kind) for item in answer):
            return image._derive(paint(image._native, [astuple(item) for item in answer]))
    raise TypeError("expected what classify, detect, segment or read returned")
