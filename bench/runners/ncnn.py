"""ncnn with packed layouts and pooled memory, and with every reduced precision off."""

from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from bench.protocol import Array, BenchError, Feed
from bench.runners import Job

VERSION = ncnn.__version__

_REDUCED_PRECISIONS = ["fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"]


def _would_use_avx512() -> bool:
    """ncnn has no switch at run time, so this asks whether the kernels were built at all."""
    built = b"_x86_avx512" in Path(ncnn.ncnn.__file__).read_bytes()
    return built and "avx512f" in Path("/proc/cpuinfo").read_text(encoding="utf-8")


class Session:
    def __init__(self, job: Job) -> None:
        if job.settings.get("max_isa") == "avx2" and _would_use_avx512():
            raise BenchError("only a build with -DNCNN_AVX512=OFF stays within AVX2 on this CPU")
        self._net = ncnn.Net()
        self._net.opt.num_threads = job.threads
        self._net.opt.use_sgemm_convolution = job.settings.get("sgemm", True)
        for feature in _REDUCED_PRECISIONS:
            setattr(self._net.opt, f"use_{feature}", False)
        weights = str(Path(job.model).with_suffix(".bin"))
        if self._net.load_param(job.model) != 0 or self._net.load_model(weights) != 0:
            raise BenchError("it cannot load what pnnx wrote")
        self._outputs = [f"out{index}" for index in range(len(job.outputs))]
        looked_up = {layer.bottoms[0] for layer in self._net.layers() if layer.type == "Embed"}
        self._types = [
            np.int32 if blob in looked_up else np.float32 for blob in self._net.input_indexes()
        ]

    def run(self, feed: Feed) -> list[Any]:
        # ncnn has no batch axis. A Mat only borrows its array, and layers may work in place.
        typed = zip(feed.values(), self._types, strict=True)
        arrays = [np.asarray(array[0], dtype) for array, dtype in typed]
        with self._net.create_extractor() as extractor:
            for index, array in enumerate(arrays):
                extractor.input(f"in{index}", ncnn.Mat(array).clone())
            results = [extractor.extract(name) for name in self._outputs]
        if any(status != 0 for status, _ in results):
            raise BenchError("a layer failed")
        return [output for _, output in results]

    def read(self, result: list[Any]) -> list[Array]:
        return [np.array(output) for output in result]
