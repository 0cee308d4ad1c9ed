"""PyTorch with cuDNN: fp16, channels last, tuned, replayed as a CUDA graph on resident tensors.

With the setting "device": "cpu" the same interpreter runs eagerly in fp32, which tests it.
"""

import onnx
import torch

from bench.protocol import Array, BenchError, Feed
from bench.runners import Job
from bench.runners.torch_interpreter import Interpreter

VERSION = f"{torch.__version__}, cuDNN {torch.backends.cudnn.version()}"


class Session:
    def __init__(self, job: Job) -> None:
        on_gpu = job.settings["device"] == "cuda"
        if on_gpu and not torch.cuda.is_available():
            raise BenchError("it finds no CUDA device")
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        dtype = torch.float16 if on_gpu else torch.float32
        self._network = Interpreter(onnx.load(job.model), job.settings["device"], dtype)
        self._inputs = {name: self._network.upload(array) for name, array in job.feeds[0].items()}
        self._outputs: list[torch.Tensor] = []
        self._graph = self._capture() if on_gpu else None

    def _capture(self) -> torch.cuda.CUDAGraph:
        # cuDNN's search cannot be captured, so it has to happen first, and on a side stream.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                self._network.run(self._inputs)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._outputs = self._network.run(self._inputs)
        return graph

    def run(self, _feed: Feed) -> list[torch.Tensor]:
        if self._graph is None:
            return self._network.run(self._inputs)
        self._graph.replay()
        torch.cuda.synchronize()
        return self._outputs

    def read(self, result: list[torch.Tensor]) -> list[Array]:
        return [output.float().cpu().numpy() for output in result]
