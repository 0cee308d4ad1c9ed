"""Writes layers as PyTorch's exporter does at opset 17, with batch norm already folded.

Each value carries an estimate of its mean square, and each layer's random weights are scaled by
it. Activations so stay near unit size, clear of the denormals and overflows that distort timings.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CLASSES = 1000

# The share of a layer's output that comes from its bias. It pulls drifting sizes back.
_BIAS_SHARE = 0.05

# The mean square of each activation of a unit normal variable.
_ACTIVATED_POWER = {
    "Relu": 0.5,
    "Relu6": 0.5,
    "HardSwish": 0.33,
    "Swish": 0.36,
    "Gelu": 0.43,
    "Sigmoid": 0.29,
    "HardSigmoid": 0.28,
}


@dataclass(frozen=True)
class Value:
    """A tensor of features: a square map, a vector, or a vector for each token."""

    name: str
    channels: int
    side: int = 1
    power: float = 1.0


class Graph:
    """A model under construction."""

    def __init__(self, name: str) -> None:
        self.image = Value("image", channels=3, side=224)
        self._name = name
        self._random = np.random.default_rng(zlib.crc32(name.encode()))
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []

    def finish(self, scores: Value) -> onnx.ModelProto:
        """Makes the model, whose output is the last value that was written."""
        assert self._nodes[-1].output[0] == scores.name
        self._nodes[-1].output[0] = "output"
        side = self.image.side
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, side, side])
        output = helper.make_tensor_value_info("output", TensorProto.FLOAT, ["batch", CLASSES])
        graph = helper.make_graph(self._nodes, self._name, [image], [output], self._weights)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])

    def nodes(self, op: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Writes a node with `count` outputs."""
        name = f"{op}_{len(self._nodes)}"
        outputs = [f"{name}_output_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(op, inputs, outputs, name, **attributes))
        return outputs

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes(op, 1, *inputs, **attributes)[0]

    def integers(self, value: int | Sequence[int]) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.array(value, np.int64)))

    def number(self, value: float) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.array(value, np.float32)))

    def weight(self, shape: Sequence[int], variance: float, mean: float = 0) -> str:
        name = f"weight_{len(self._weights)}"
        values = self._random.standard_normal(shape, np.float32) * math.sqrt(variance) + mean
        self._weights.append(numpy_helper.from_array(values, name))
        return name

    def dimension(self, tensor: str, axis: int) -> str:
        """What `x.size(axis)` exports as."""
        return self.node("Gather", self.node("Shape", tensor), self.integers(axis), axis=0)

    def shape(self, sizes: Sequence[int | str]) -> str:
        """Joins fixed sizes and computed ones into a shape."""
        parts = [
            self.node("Unsqueeze", size, self.integers([0]))
            if isinstance(size, str)
            else self.integers([size])
            for size in sizes
        ]
        return self.node("Concat", *parts, axis=0)

    def reshape(self, tensor: str, sizes: Sequence[int | str]) -> str:
        return self.node("Reshape", tensor, self.shape(sizes), allowzero=0)

    def conv(
        self,
        x: Value,
        channels: int,
        window: int = 1,
        stride: int = 1,
        *,
        activation: str = "",
        groups: int = 1,
        padded: bool = True,
        power: float = 1,
    ) -> Value:
        """A convolution whose output has about the given mean square, then its activation."""
        pad = window // 2 if padded else 0
        side = (x.side + 2 * pad - window) // stride + 1
        taps = np.arange(side)[:, None] * stride - pad + np.arange(window)
        taps_inside = float(((taps >= 0) & (taps < x.side)).sum()) / side
        depth = x.channels // groups
        name = self.node(
            "Conv",
            x.name,
            *self._affine([channels, depth, window, window], depth * taps_inside**2, x, power),
            dilations=[1, 1],
            group=groups,
            kernel_shape=[window, window],
            pads=[pad] * 4,
            strides=[stride, stride],
        )
        return self.activate(Value(name, channels, side, power), activation)

    def depthwise(self, x: Value, window: int, stride: int, activation: str = "") -> Value:
        return self.conv(x, x.channels, window, stride, activation=activation, groups=x.channels)

    def dense(self, x: Value, channels: int) -> Value:
        """A linear layer on one vector for each picture."""
        weights = self._affine([channels, x.channels], x.channels, x, 1)
        return Value(self.node("Gemm", x.name, *weights, alpha=1.0, beta=1.0, transB=1), channels)

    def token_dense(self, x: Value, channels: int, power: float = 1) -> Value:
        """A linear layer on each token."""
        weights = self.weight([x.channels, channels], power / (x.channels * x.power))
        product = self.node("MatMul", x.name, weights)
        bias = self.weight([channels], power * _BIAS_SHARE)
        return Value(self.node("Add", bias, product), channels, power=power)

    def activate(self, x: Value, activation: str) -> Value:
        match activation:
            case "":
                return x
            case "Relu6":
                name = self.node("Clip", x.name, self.number(0), self.number(6))
            case "Swish":
                name = self.node("Mul", x.name, self.node("Sigmoid", x.name))
            case "HardSigmoid":
                name = self.node("HardSigmoid", x.name, alpha=1 / 6)
            case "Gelu":
                erf = self.node("Erf", self.node("Div", x.name, self.number(math.sqrt(2))))
                doubled = self.node("Mul", x.name, self.node("Add", erf, self.number(1)))
                name = self.node("Mul", doubled, self.number(0.5))
            case _:
                name = self.node(activation, x.name)
        return replace(x, name=name, power=x.power * _ACTIVATED_POWER[activation])

    def add(self, a: Value, b: Value) -> Value:
        return replace(a, name=self.node("Add", a.name, b.name), power=a.power + b.power)

    def multiply(self, a: Value, b: Value) -> Value:
        name = self.node("Mul", a.name, b.name)
        return Value(name, a.channels, max(a.side, b.side), a.power * b.power)

    def concat(self, a: Value, b: Value) -> Value:
        name = self.node("Concat", a.name, b.name, axis=1)
        return Value(name, a.channels + b.channels, a.side, (a.power + b.power) / 2)

    def max_pool(self, x: Value, *, padded: bool = True) -> Value:
        """Halves the map with a 3x3 window. Without padding the size is rounded up."""
        name = self.node(
            "MaxPool",
            x.name,
            ceil_mode=int(not padded),
            dilations=[1, 1],
            kernel_shape=[3, 3],
            pads=[int(padded)] * 4,
            strides=[2, 2],
        )
        return Value(name, x.channels, x.side // 2, x.power * 2.5)

    def global_pool(self, x: Value) -> Value:
        return replace(x, name=self.node("GlobalAveragePool", x.name), side=1)

    def mean(self, x: Value, *, keep: bool) -> Value:
        """Global pooling as `x.mean((2, 3))` exports it."""
        name = self.node("ReduceMean", x.name, axes=[2, 3], keepdims=int(keep))
        return replace(x, name=name, side=1)

    def pooled_vector(self, x: Value) -> Value:
        pooled = self.global_pool(x)
        return replace(pooled, name=self.node("Flatten", pooled.name, axis=1))

    def _affine(self, shape: list[int], terms: float, x: Value, power: float) -> tuple[str, str]:
        weights = self.weight(shape, power * (1 - _BIAS_SHARE) / (terms * x.power))
        return weights, self.weight(shape[:1], power * _BIAS_SHARE)
