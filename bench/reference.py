"""The right answers, from ONNX Runtime with its graph optimisations off, and the work they take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from bench.protocol import Array, BenchError, Feed

Shape = Sequence[int]

# Multiply-accumulates from the shapes of a node's first two inputs and its first output.
_MACS: dict[str, Callable[[Shape, Shape, Shape], int]] = {
    "Conv": lambda _x, w, y: math.prod(y) * math.prod(w[1:]),
    "ConvTranspose": lambda x, w, _y: math.prod(x) * math.prod(w[1:]),
    "MatMul": lambda a, _b, y: math.prod(y) * a[-1],
    "Gemm": lambda a, _b, y: math.prod(a) * y[1],
    "LSTM": lambda x, _w, y: math.prod(y) * 4 * (x[-1] + y[-1]),
}


@dataclass(frozen=True)
class Reference:
    answers: list[Feed]  # one for each feed
    macs: float  # for one run, on the mean


def evaluate(path: Path, feeds: Sequence[Feed]) -> Reference:
    model = onnx.load(path)
    names = [output.name for output in model.graph.output]
    counted = [node for node in model.graph.node if node.op_type in _MACS]
    probes = [[node.input[0], node.input[1], node.output[0]] for node in counted]
    shapes = {value: f"shape of {value}" for probe in probes for value in probe}
    for value, name in shapes.items():
        model.graph.node.append(onnx.helper.make_node("Shape", [value], [name]))
        model.graph.output.add(name=name)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    wanted = [*names, *shapes.values()]
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        results = [dict(zip(wanted, session.run(wanted, feed), strict=True)) for feed in feeds]
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise BenchError(f"ONNX Runtime gives no reference: {error}") from error
    macs = sum(
        _MACS[node.op_type](*(result[shapes[value]].tolist() for value in probe))
        for result in results
        for node, probe in zip(counted, probes, strict=True)
    )
    answers = [{name: result[name] for name in names} for result in results]
    return Reference(answers, macs / len(feeds))


def relative_error(found: Array, expected: Array) -> float:
    """The largest difference as a share of the largest expected value; infinite for a NaN.

    Axes of size 1 are ignored, since ncnn has no batch axis.
    """
    found, expected = (np.squeeze(array).astype(np.float64) for array in (found, expected))
    if found.shape != expected.shape:
        return math.inf
    difference = float(np.abs(found - expected).max(initial=0))
    error = difference / (float(np.abs(expected).max(initial=0)) or 1)
    return math.inf if math.isnan(error) else error
