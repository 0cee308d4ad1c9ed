"""Finds objects."""

from dataclasses import dataclass
from typing import Any

from skiff import _native
from skiff._image import Picture
from skiff._model import Model, Source
from skiff.vision._task import Task


@dataclass(frozen=True)
class Detection:
    index: int
    label: str
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the picture's pixels."""


class Detector(Task[_native.Detector]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_detector, [model], keywords)

    def detect(self, picture: Picture) -> list[Detection]:
        """The objects in the picture, best first."""
        return [Detection(*found) for found in self._run(self._native.detect, picture)]
