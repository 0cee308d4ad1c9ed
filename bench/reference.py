"""The right answers, from ONNX Runtime with its graph optimisations off, and the work they take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from bench import roofline
from bench.protocol import Array, BenchError, Feed


@dataclass(frozen=True)
class Reference:
    answers: list[Feed]  # one for each feed
    macs: float  # for one run, on the mean
    layers: Sequence[roofline.Layer] = ()  # of all the runs


def evaluate(path: Path, feeds: Sequence[Feed]) -> Reference:
    model = onnx.load(path)
    names = [output.name for output in model.graph.output]
    probes = roofline.Probes(model.graph)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    wanted = [*names, *probes.outputs]
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        results = [dict(zip(wanted, session.run(wanted, feed), strict=True)) for feed in feeds]
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise BenchError(f"ONNX Runtime gives no reference: {error}") from error
    layers = [layer for result in results for layer in probes.layers(result)]
    answers = [{name: result[name] for name in names} for result in results]
    return Reference(answers, sum(layer.macs for layer in layers) / len(feeds), layers)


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
