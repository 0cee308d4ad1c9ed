"""OpenVINO's CPU plugin, set for latency and held to fp32, where it might choose bf16."""

from typing import Any

import openvino

from bench.protocol import Array, BenchError, Feed
from bench.runners import Job

VERSION = openvino.__version__.partition("-")[0]


class Session:
    def __init__(self, job: Job) -> None:
        core = openvino.Core()
        model = core.read_model(job.model)
        if job.fixed_shapes:
            model.reshape({name: list(array.shape) for name, array in job.feeds[0].items()})
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": job.threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }
        if job.settings.get("own_floats"):
            del config["INFERENCE_PRECISION_HINT"]
        compiled = core.compile_model(model, "CPU", config)
        if job.settings.get("max_isa") == "avx2":
            for step in compiled.get_runtime_model().get_ops():
                if "avx512" in (kernel := step.get_rt_info()["primitiveType"].astype(str)):
                    raise BenchError(f"the cap did not hold: it chose {kernel}")
        self._request = compiled.create_infer_request()

    def run(self, feed: Feed) -> Any:
        return self._request.infer(feed, share_inputs=True, share_outputs=True)

    def read(self, result: Any) -> list[Array]:
        return list(result.to_tuple())
