"""Puts operators that XNNPACK runs in place of those that it leaves to LiteRT's plain kernels."""

import math
from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.litert.graph import Graph, Op
from bench.protocol import Array

_SAMPLES = np.linspace(-8, 8, 33)
_HARD_SWISH = _SAMPLES * np.clip(_SAMPLES + 3, 0, 6) / 6
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "DIV": np.divide,
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
}
_FUSED_RANGES = {
    schema.ActivationFunctionType.NONE: (-math.inf, math.inf),
    schema.ActivationFunctionType.RELU6: (0, 6),
}


def _join_hard_swishes(graph: Graph) -> None:
    """Finds them in any spelling, by following what becomes of sample values of a tensor."""
    curves: dict[int, tuple[int, Array]] = {}  # a tensor as a function of an earlier one
    for op in graph.ops:
        bounds = _FUSED_RANGES.get(getattr(op.options, "fusedActivationFunction", 0))
        if op.name not in _FUNCTIONS or bounds is None:
            continue
        sources, operands = set(), []
        for tensor in op.inputs:
            values = graph.constant(tensor)
            if values is None or values.size > 1:
                source, values = curves.get(tensor, (tensor, _SAMPLES))
                sources.add(source)
            operands.append(values.ravel())
        if len(sources) != 1:
            continue
        with np.errstate(all="ignore"):
            result = np.clip(_FUNCTIONS[op.name](*operands), *bounds)
        if np.allclose(result, _HARD_SWISH, atol=1e-5):
            op.name, op.inputs, op.options = "HARD_SWISH", [*sources], None
        else:
            curves[op.outputs[0]] = (sources.pop(), result)


def _clamp(graph: Graph, op: Op) -> list[Op]:
    positive = graph.add_tensor(graph.shape(op.inputs[0]), op.inputs[0])
    one = graph.add_constant([1], "float32")
    return [Op("RELU", op.inputs, [positive]), Op("MINIMUM", [positive, one], op.outputs)]


def _reshape(graph: Graph, op: Op) -> list[Op]:
    """XNNPACK takes only one whose shape is a constant."""
    (x, *_), (result,) = op.inputs, op.outputs
    is_known = math.prod(graph.shape(x)) == math.prod(graph.shape(result))
    return [graph.reshape(x, result)] if is_known else [op]


def _transpose(graph: Graph, op: Op) -> list[Op]:
    """One that moves only axes of size 1 is a reshape."""
    shape, order = graph.shape(op.inputs[0]), graph.constant(op.inputs[1])
    if order is None:
        return [op]
    moved = [axis for axis in order if shape[axis] > 1]
    return [graph.reshape(op.inputs[0], op.outputs[0])] if moved == sorted(moved) else [op]


def _shuffle(graph: Graph, op: Op) -> list[Op]:
    """A gather that shuffles the channels is a transpose of their groups."""
    x, order = op.inputs[0], graph.constant(op.inputs[1])
    *others, channels = graph.shape(x)
    if order is None or order.shape != (channels,) or op.options.axis not in {-1, len(others)}:
        return [op]
    width = int(order[min(1, channels - 1)]) or 1
    if channels % width or (order != np.arange(channels).reshape(-1, width).T.ravel()).any():
        return [op]
    grouped = graph.add_tensor([math.prod(others), channels // width, width], x)
    transpose = graph.transpose(grouped, [0, 2, 1])
    merge = graph.reshape(transpose.outputs[0], op.outputs[0])
    return [graph.reshape(x, grouped), transpose, merge]


def respell(graph: Graph) -> None:
    _join_hard_swishes(graph)
    rules = {
        "RELU_0_TO_1": _clamp,
        "GATHER": _shuffle,
        "RESHAPE": _reshape,
        "TRANSPOSE": _transpose,
    }
    graph.ops = [
        new
        for op in graph.live_ops()
        for new in (rules[op.name](graph, op) if op.name in rules else [op])
    ]
