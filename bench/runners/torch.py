"""PyTorch with cuDNN: fp16, channels last, tuned, and replayed as a CUDA graph.

With the setting "compile" the model is a saved module, which goes through torch.compile with its
weights frozen. Without, it is an ONNX file, which an interpreter runs eagerly. With the setting
"device": "cpu" either runs in fp32 and with no graph, which tests it.
"""

import fcntl
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import onnx
import torch
from torch import Tensor

from bench.protocol import Array, BenchError, Feed
from bench.runners import Job
from bench.runners.torch_interpreter import Interpreter

VERSION = f"{torch.__version__}, cuDNN {torch.backends.cudnn.version()}"

Network = Callable[..., Sequence[Tensor]]


def _working_form(x: Tensor, dtype: torch.dtype) -> Tensor:
    if not x.is_floating_point():
        return x
    layout = torch.channels_last if x.dim() == len("NCHW") else torch.contiguous_format
    return x.to(dtype, memory_format=layout)


def _load_module(job: Job, dtype: torch.dtype, example: Sequence[Tensor]) -> Network:
    module = torch.load(job.model, weights_only=False)  # the benchmark's own export wrote it
    module.to(job.settings["device"], dtype, memory_format=torch.channels_last)
    for block in (block for block in module.modules() if hasattr(block, "fused_attn")):
        block.fused_attn = True  # timm leaves SDPA off in Swin
    # Some modules fill a cache in their first run, after which they would be compiled again.
    # cuDNN stays out of this run, or it would keep the kernels that it picked without a search.
    with torch.backends.cudnn.flags(enabled=False):
        module(*(_working_form(x[:1], dtype) for x in example))
    return lambda *inputs: [module(*inputs)]


def _interpret(job: Job, dtype: torch.dtype) -> Network:
    interpreter = Interpreter(onnx.load(job.model), job.settings["device"], dtype)
    return lambda *inputs: interpreter.run(dict(zip(job.feeds[0], inputs, strict=True)))


def _in_and_out_of_fp32(network: Network, dtype: torch.dtype) -> Network:
    return lambda *inputs: [y.float() for y in network(*(_working_form(x, dtype) for x in inputs))]


def _compile(network: Network, lock: IO[str]) -> Network:
    """The first call compiles beside other workers, and takes the lock before the kernels run."""
    from torch import _inductor
    from torch._inductor import config

    config.freezing = True  # folds batch norms, and joins products of one input
    config.compile_threads = 1

    def inductor_then_lock(graph: torch.fx.GraphModule, example: list[Tensor]) -> Any:
        compiled = _inductor.compile(graph, example)
        fcntl.flock(lock, fcntl.LOCK_EX)
        return compiled

    compiled: Network = torch.compile(
        network, backend=inductor_then_lock, fullgraph=True, dynamic=False
    )
    return compiled


class Session:
    def __init__(self, job: Job) -> None:
        device = job.settings["device"]
        on_gpu = device == "cuda"
        if on_gpu and not torch.cuda.is_available():
            raise BenchError("it finds no CUDA device")
        torch.set_grad_enabled(False)
        torch.set_num_threads(1)  # no idle pool spins beside the compilers of other workers
        torch.backends.cudnn.benchmark = True
        dtype = torch.float16 if on_gpu else torch.float32
        self._resident = job.settings["resident"]
        self._inputs = [torch.tensor(array, device=device) for array in job.feeds[0].values()]
        compiles = job.settings.get("compile", False)
        network = _load_module(job, dtype, self._inputs) if compiles else _interpret(job, dtype)
        if self._resident:
            self._inputs = [_working_form(x, dtype) for x in self._inputs]
        else:
            network = _in_and_out_of_fp32(network, dtype)

        # cuDNN and Triton time their candidates in the first run, so workers take turns at it.
        with Path(job.settings["lock"]).open("w", encoding="utf-8") as lock:
            if not compiles:
                fcntl.flock(lock, fcntl.LOCK_EX)
            self._network = _compile(network, lock) if compiles else network
            self._outputs = self._network(*self._inputs)
            self._graph = self._capture() if on_gpu else None

    def _capture(self) -> torch.cuda.CUDAGraph:
        if not self._resident:
            self._outputs = [torch.empty(y.shape, pin_memory=True) for y in self._outputs]
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):  # a capture wants a warm side stream
            self._network(*self._inputs)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = self._network(*self._inputs)
            if self._resident:
                self._outputs = results
            else:
                for output, result in zip(self._outputs, results, strict=True):
                    output.copy_(result, non_blocking=True)
        return graph

    def run(self, feed: Feed) -> Sequence[Tensor]:
        if not self._resident:
            for tensor, array in zip(self._inputs, feed.values(), strict=True):
                tensor.copy_(torch.from_numpy(array), non_blocking=True)
        if self._graph is None:
            return self._network(*self._inputs)
        self._graph.replay()
        torch.cuda.synchronize()
        return self._outputs

    def read(self, result: Sequence[Tensor]) -> list[Array]:
        return [output.float().cpu().numpy() for output in result]
