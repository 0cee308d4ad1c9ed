"""Gives each pixel a distance from the camera."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skiff import _native
from skiff._image import Picture
from skiff._model import Model, Source
from skiff.vision._task import Task


class DepthEstimator(Task[_native.DepthEstimator]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_depth_estimator, [model], keywords)

    def estimate(self, picture: Picture) -> NDArray[np.float32]:
        """A value for each pixel of the picture, in the model's unit: metres for Ultralytics'."""
        depth: NDArray[np.float32] = self._run(self._native.estimate, picture)
        return depth
