"""Removes the transposes that onnx2tf leaves around operators which would take any layout.

Such operators and their tensors form regions. One that mostly comes from channels last and goes
back there is turned as a whole.
"""

import math
from collections.abc import Iterator

import numpy as np

from bench.litert.graph import Graph, Op

_TO_FIRST, _TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_RANK = len(_TO_LAST)
_ELEMENTWISE = {"ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM", "SQRT", "LOGISTIC", "TANH"}
_ELEMENTWISE |= {"RELU", "RELU6", "RELU_0_TO_1", "LEAKY_RELU", "HARD_SWISH", "GELU"}
_ANY_LAYOUT = _ELEMENTWISE | {"CONCATENATION", "GATHER", "SLICE", "SPLIT"}


def _variables(graph: Graph, op: Op) -> list[int]:
    return [one for one in (*op.inputs, *op.outputs) if graph.constant(one) is None]


def _is_transpose(graph: Graph, op: Op | None, order: list[int]) -> bool:
    return bool(op and op.name == "TRANSPOSE" and np.array_equal(_given(graph, op, 1), order))


def _given(graph: Graph, op: Op, operand: int) -> list[int]:
    values = graph.constant(op.inputs[operand])
    return [] if values is None else list(values.ravel())


def _regions(graph: Graph) -> Iterator[tuple[list[Op], set[int]]]:
    region_of: dict[int, set[int]] = {}
    able = [
        op
        for op in graph.ops
        if op.name in _ANY_LAYOUT
        and all(len(graph.shape(one)) == _RANK for one in _variables(graph, op))
    ]
    for op in able:
        joined = set().union(*(region_of.get(one, {one}) for one in _variables(graph, op)))
        region_of |= dict.fromkeys(joined, joined)
    for tensors in {min(region): region for region in region_of.values()}.values():
        yield [op for op in able if op.outputs[0] in tensors], tensors


def _elements_spared(graph: Graph, ops: list[Op], tensors: set[int]) -> int:
    """Those that are transposed at the region's border now, less those that would be."""
    makers = {one: op for op in graph.ops for one in op.outputs}
    spared = 0
    for tensor in tensors:
        ends = [
            _is_transpose(graph, op, _TO_LAST)
            for op in graph.ops
            if tensor in op.inputs and op not in ops
        ]
        if makers.get(tensor) not in ops:
            ends.append(_is_transpose(graph, makers.get(tensor), _TO_FIRST))
        spared += math.prod(graph.shape(tensor)) * (any(ends) - (not all(ends)))
    return spared


def _turn_constants(graph: Graph, op: Op) -> None:
    if op.name in {"CONCATENATION", "GATHER"}:
        op.options.axis = _TO_FIRST[op.options.axis]
    if op.name == "SPLIT":
        op.inputs[0] = graph.add_constant([_TO_FIRST[_given(graph, op, 0)[0]]])
    elif op.name == "SLICE":
        op.inputs[1:] = [
            graph.add_constant(np.take(_given(graph, op, i), _TO_LAST)) for i in (1, 2)
        ]
    elif op.name != "GATHER":
        for index, values in enumerate(map(graph.constant, op.inputs)):
            if values is not None and values.size > 1:
                turned = np.array(values, ndmin=_RANK).transpose(_TO_LAST)
                op.inputs[index] = graph.add_constant(turned, values.dtype.name)


def _between_transposes(graph: Graph, op: Op) -> list[Op]:
    """The operator with its channels last, between transposes that its neighbours' will cancel."""
    before, after = [], []
    for index, tensor in enumerate(op.inputs):
        if graph.constant(tensor) is None:
            before.append(graph.transpose(tensor, _TO_LAST))
            op.inputs[index] = before[-1].outputs[0]
    for index, tensor in enumerate(op.outputs):
        op.outputs[index] = graph.add_tensor(
            np.take(graph.shape(tensor), _TO_LAST).tolist(), tensor
        )
        after.append(graph.transpose(op.outputs[index], _TO_FIRST, tensor))
    _turn_constants(graph, op)
    return [*before, op, *after]


def _cancel_transposes(graph: Graph) -> None:
    channels_last: dict[int, int] = {}  # a tensor with its channels first, and its twin
    same: dict[int, int] = {}
    for op in graph.ops:
        op.inputs = [same.get(one, one) for one in op.inputs]
        if _is_transpose(graph, op, _TO_FIRST):
            channels_last[op.outputs[0]] = op.inputs[0]
        elif _is_transpose(graph, op, _TO_LAST):
            same[op.outputs[0]] = channels_last.setdefault(op.inputs[0], op.outputs[0])
    # The runner takes outputs in either layout.
    graph.outputs = [channels_last.get(one, same.get(one, one)) for one in graph.outputs]
    graph.ops = graph.live_ops()


def _reading_channels_last(graph: Graph, op: Op, makers: dict[int, Op]) -> list[Op]:
    """A mean of each channel, or a change from pixels to rows, gets a transpose to cancel."""
    maker = makers.get(op.inputs[0])
    if op.name == "MEAN" and _is_transpose(graph, maker, _TO_FIRST):
        if _given(graph, op, 1) == [2, 3] and not op.options.keepDims:
            turn = graph.transpose(op.inputs[0], _TO_LAST)
            op.inputs = [turn.outputs[0], graph.add_constant([1, 2])]
            return [turn, op]
    elif maker and maker.name == "RESHAPE" and _is_transpose(graph, op, [0, 2, 1]):
        planes = graph.shape(maker.inputs[0])
        if len(planes) == _RANK and planes[:2] == graph.shape(op.inputs[0])[:2]:
            turn = graph.transpose(maker.inputs[0], _TO_LAST)
            return [turn, graph.reshape(turn.outputs[0], op.outputs[0])]
    return [op]


def keep_channels_last(graph: Graph) -> None:
    makers = {one: op for op in graph.ops for one in op.outputs}
    graph.ops = [new for op in graph.ops for new in _reading_channels_last(graph, op, makers)]
    graph.ops = graph.live_ops()
    turned = {
        op
        for ops, tensors in _regions(graph)
        if _elements_spared(graph, ops, tensors) > 0
        for op in ops
    }
    graph.ops = [
        new
        for op in graph.ops
        for new in (_between_transposes(graph, op) if op in turned else [op])
    ]
    _cancel_transposes(graph)
