"""Gives each pixel a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skiff import _native
from skiff._image import Picture
from skiff._model import Model, Source
from skiff.vision._task import Task


@dataclass(frozen=True)
class Region:
    """All the pixels of one class."""

    index: int
    label: str
    pixels: int


@dataclass(frozen=True)
class Segmentation:
    mask: NDArray[np.uint8]
    """The class of each pixel of the picture."""
    regions: list[Region]


class Segmenter(Task[_native.Segmenter]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_segmenter, [model], keywords)

    def segment(self, picture: Picture) -> Segmentation:
        """A mask of the picture's size, and the classes that occur in it."""
        mask, regions = self._run(self._native.segment, picture)
        return Segmentation(mask, [Region(*region) for region in regions])
