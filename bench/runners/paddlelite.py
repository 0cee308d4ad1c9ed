"""Paddle-Lite's x86 kernels. Their threads are MKL's, which the environment sets."""

import importlib.metadata
from pathlib import Path

from paddlelite import lite

from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = importlib.metadata.version("paddlelite")


class Session:
    def __init__(self, job: Job) -> None:
        config = lite.CxxConfig()
        config.set_model_file(job.model)
        config.set_param_file(str(Path(job.model).with_suffix(".pdiparams")))
        config.set_threads(job.threads)
        targets = [lite.TargetType.X86, lite.TargetType.Host]
        config.set_valid_places([lite.Place(target, lite.PrecisionType.FP32) for target in targets])
        self._predictor = lite.create_paddle_predictor(config)
        self._outputs = len(job.outputs)

    def run(self, feed: Feed) -> None:
        for index, array in enumerate(feed.values()):
            self._predictor.get_input(index).from_numpy(array)
        self._predictor.run()

    def read(self, _result: None) -> list[Array]:
        return [self._predictor.get_output(index).numpy() for index in range(self._outputs)]
