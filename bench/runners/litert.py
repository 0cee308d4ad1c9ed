"""LiteRT's interpreter with its default delegate, XNNPACK."""

from importlib import metadata

from ai_edge_litert.interpreter import Interpreter

from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = metadata.version("ai-edge-litert")


class Session:
    def __init__(self, job: Job) -> None:
        self._interpreter = Interpreter(job.model, num_threads=job.threads)
        self._interpreter.allocate_tensors()
        self._inputs = [one["index"] for one in self._interpreter.get_input_details()]
        self._outputs = [one["index"] for one in self._interpreter.get_output_details()]

    def run(self, feed: Feed) -> list[Array]:
        for index, array in zip(self._inputs, feed.values(), strict=True):
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]

    def read(self, result: list[Array]) -> list[Array]:
        return result
