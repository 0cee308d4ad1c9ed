"""Finds objects."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skiff import _native
from skiff._image import Image, Picture
from skiff._model import Model, Source
from skiff.vision._task import Point, Task


@dataclass(frozen=True)
class Detection:
    index: int
    label: str
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the picture's pixels."""
    keypoints: tuple[tuple[float, float, float], ...] = ()
    """X, y and score for each, from a model of poses or landmarks."""
    corners: tuple[Point, Point, Point, Point] | None = None
    """Of a rotated box, clockwise."""
    _runs: tuple[int, int, bytes] | None = field(default=None, repr=False)

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        """True on the object, at the picture's size; None unless the model gives masks.

        Each use makes a new array, so that a list of detections stays small.
        """
        return None if self._runs is None else _native.mask_pixels(self._runs).view(np.bool_)


class Detector(Task[_native.Detector]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_detector, [model], keywords)

    def detect(
        self,
        picture: Picture,
        *,
        threshold: float | None = None,
        classes: int | str | Iterable[int | str] | None = None,
    ) -> list[Detection]:
        """The objects in the picture, best first.

        Args:
            threshold: The least score, in place of the detector's setting.
            classes: Find only these, by index or by label.
        """
        if isinstance(classes, str) or not isinstance(classes, Iterable | None):
            classes = [classes]
        wanted = [] if classes is None else list(classes)
        if classes is not None and not wanted:
            return []
        labels = [str(one) for one in wanted if isinstance(one, str)]
        indices = [operator.index(one) for one in wanted if not isinstance(one, str)]
        least = None if threshold is None else float(threshold)
        found = self._run(self._native.detect, picture, least, indices, labels)
        return [Detection(*fields) for fields in found]


def draw_detections(image: Image, detections: Sequence[Detection]) -> Image:
    fields = [astuple(detection) for detection in detections]
    return image._derive(_native.draw_detections(image._native, fields))
