"""MNN's Module interface on the CPU at high precision, which means fp32."""

from typing import Any

import MNN
import numpy as np

from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = MNN.version()


def _variable(array: Array) -> Any:
    if array.dtype.kind == "f":
        return MNN.expr.const(array, list(array.shape), MNN.expr.NCHW, MNN.expr.float)
    return MNN.expr.const(array.astype(np.int32), list(array.shape), MNN.expr.NCHW, MNN.expr.int)


class Session:
    def __init__(self, job: Job) -> None:
        config = {"backend": "CPU", "numThread": job.threads, "precision": "high"}
        self._runtime = MNN.nn.create_runtime_manager((config,))
        self._module = MNN.nn.load_module_from_file(
            job.model,
            list(job.feeds[0]),
            job.outputs,
            runtime_manager=self._runtime,
            shape_mutable=not job.fixed_shapes,
            rearrange=True,
        )

    def run(self, feed: Feed) -> Any:
        return self._module.forward([_variable(array) for array in feed.values()])

    def read(self, result: Any) -> list[Array]:
        planar = [MNN.expr.convert(output, MNN.expr.NCHW) for output in result]
        return [np.array(output.read()) for output in planar]
