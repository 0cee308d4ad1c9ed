"""The least time in which a network could run, by its arithmetic and by the bytes of its weights.

Only convolutions and products count. Each takes the longer of two times: its multiply-accumulates
at the peak rate, and the reading of its weights at memory's bandwidth. Tensors between layers are
taken to stay in cache, and all other operators to be free.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import onnx
from onnx import TensorProto, helper

from bench.protocol import Array, Json

Shape = Sequence[int]

# Multiply-accumulates from the shapes of a node's first two inputs and its first output.
_MACS: dict[str, Callable[[Shape, Shape, Shape], int]] = {
    "Conv": lambda _x, w, y: math.prod(y) * math.prod(w[1:]),
    "ConvTranspose": lambda x, w, _y: math.prod(x) * math.prod(w[1:]),
    "MatMul": lambda a, _b, y: math.prod(y) * a[-1],
    "Gemm": lambda a, _b, y: math.prod(a) * y[1],
    "LSTM": lambda x, _w, y: math.prod(y) * 4 * (x[-1] + y[-1]),
}

_WINOGRAD_SHARE = 36 / 144  # F(4x4, 3x3) has 36 products for 16 outputs of 9 taps
_FLOAT_BYTES = 4


@dataclass(frozen=True)
class Layer:
    macs: int  # of the direct algorithm
    needed_macs: float  # with Winograd or without the zeros of its input, whichever is fewer
    weight_bytes: int


def _needed_share(node: onnx.NodeProto, weights: Shape, nonzero: float) -> float:
    if node.op_type != "Conv":
        return 1 if node.op_type == "LSTM" else nonzero
    given = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    if weights[1] == 1 and given.get("group", 1) > 1:
        return 1  # depthwise: a vector spans channels, whose zeros lie in different places
    steps = {*given.get("strides", []), *given.get("dilations", [])}
    suits_winograd = list(weights[2:]) == [3, 3] and steps <= {1}
    return min(nonzero, _WINOGRAD_SHARE) if suits_winograd else nonzero


def _varying_values(graph: onnx.GraphProto) -> set[str]:
    varying = {value.name for value in graph.input} - {one.name for one in graph.initializer}
    for node in graph.node:
        if not varying.isdisjoint(node.input):
            varying.update(node.output)
    return varying


class Probes:
    """Adds outputs to a graph, from which a run tells the work of each layer."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._nodes = [node for node in graph.node if node.op_type in _MACS]
        self._varying = _varying_values(graph)
        added: dict[str, tuple[str, str, Json]] = {}
        for node in self._nodes:
            for value in (*node.input[:2], node.output[0]):
                added[f"shape of {value}"] = ("Shape", value, {})
            x = node.input[0]
            added[f"truth of {x}"] = ("Cast", x, {"to": TensorProto.BOOL})
            added[f"ones of {x}"] = ("Cast", f"truth of {x}", {"to": TensorProto.FLOAT})
            added[f"share of {x}"] = ("ReduceMean", f"ones of {x}", {"keepdims": 0})
        for name, (operator, source, attributes) in added.items():
            graph.node.append(helper.make_node(operator, [source], [name], **attributes))
        self.outputs = [name for name in added if name.startswith(("shape", "share"))]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.outputs)

    def layers(self, results: Mapping[str, Array]) -> list[Layer]:
        found = []
        for node in self._nodes:
            values = (*node.input[:2], node.output[0])
            x, w, y = (results[f"shape of {value}"].tolist() for value in values)
            macs = _MACS[node.op_type](x, w, y)
            share = _needed_share(node, w, float(results[f"share of {node.input[0]}"]))
            constant = node.input[1] not in self._varying
            found.append(Layer(macs, macs * share, _FLOAT_BYTES * math.prod(w) * constant))
        return found


def least_seconds(
    layers: Iterable[Layer], macs_per_second: float, bytes_per_second: float
) -> float:
    return sum(
        max(layer.needed_macs / macs_per_second, layer.weight_bytes / bytes_per_second)
        for layer in layers
    )
