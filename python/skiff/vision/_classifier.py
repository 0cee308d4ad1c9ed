"""Names what a picture shows."""

from dataclasses import dataclass
from typing import Any

from skiff import _native
from skiff._image import Picture
from skiff._model import Model, Source
from skiff.vision._task import Task


@dataclass(frozen=True)
class Class:
    index: int
    label: str
    """Empty where the classes have no names."""
    score: float


class Classifier(Task[_native.Classifier]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_classifier, [model], keywords)

    def classify(self, picture: Picture, top: int = 5) -> list[Class]:
        """The `top` likeliest classes, best first."""
        return [Class(*found) for found in self._run(self._native.classify, picture, top)]
