"""ONNX Runtime with I/O binding: the cache goes from outputs to inputs without a copy."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.language.runners.by_hand import Loop

VERSION = onnxruntime.__version__


class _Graph:
    def __init__(self, file: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]
        self.shapes: Mapping[str, Sequence[int | None]] = {
            one.name: [size if isinstance(size, int) else None for size in one.shape]
            for one in self._session.get_inputs()
        }

    def run(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        binding = self._session.io_binding()
        for name, value in feed.items():
            is_array = isinstance(value, np.ndarray)
            (binding.bind_cpu_input if is_array else binding.bind_ortvalue_input)(name, value)
        for name in self._outputs:
            binding.bind_output(name)
        self._session.run_with_iobinding(binding)
        values = zip(self._outputs, binding.get_outputs(), strict=True)
        return {name: one if name.startswith("present") else one.numpy() for name, one in values}


Session = partial(Loop, open_graph=_Graph)
