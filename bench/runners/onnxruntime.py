"""ONNX Runtime's CPU provider with all graph optimisations and a spinning pool: its defaults."""

import onnxruntime

from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = onnxruntime.__version__


class Session:
    def __init__(self, job: Job) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        for name, size in job.settings.get("sizes", {}).items():
            options.add_free_dimension_override_by_name(name, size)
        if job.settings.get("exact_sums"):
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(
            job.model, options, providers=["CPUExecutionProvider"]
        )

    def run(self, feed: Feed) -> list[Array]:
        outputs: list[Array] = self._session.run(None, feed)
        return outputs

    def read(self, result: list[Array]) -> list[Array]:
        return result
