"""LiteRT's interpreter with its default delegate, XNNPACK.

A converted model has its channels last. Its inputs are put so beforehand, and its outputs are put
back afterwards, as an application made for LiteRT would need neither.
"""

from collections.abc import Sequence
from importlib import metadata

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = metadata.version("ai-edge-litert")


def _moved(array: Array, shape: Sequence[int], source: int, destination: int) -> Array:
    if array.ndim != len(shape) or array.shape == tuple(shape):
        return array
    return np.ascontiguousarray(np.moveaxis(array, source, destination))


class Session:
    def __init__(self, job: Job) -> None:
        self._interpreter = Interpreter(job.model, num_threads=job.threads)
        self._interpreter.allocate_tensors()
        details = self._interpreter.get_input_details()
        self._inputs = {
            detail["index"]: _moved(array, detail["shape"], 1, -1).astype(detail["dtype"])
            for detail, array in zip(details, job.feeds[0].values(), strict=True)
        }
        self._outputs = [one["index"] for one in self._interpreter.get_output_details()]
        self._shapes = job.settings.get("output_shapes")

    def run(self, _feed: Feed) -> list[Array]:
        for index, array in self._inputs.items():
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]

    def read(self, result: list[Array]) -> list[Array]:
        if not self._shapes:
            return result
        return [_moved(y, shape, -1, 1) for y, shape in zip(result, self._shapes, strict=True)]
