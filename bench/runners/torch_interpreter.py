"""Runs an ONNX image classifier with the calls that its PyTorch source would make.

The exporter spells SiLU, GELU, linear layers and attention as several nodes. They are put back
together here, or PyTorch would be timed with more kernels than it needs. Integers and scalars stay
on the host, so shape arithmetic leaves no trace in a CUDA graph.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from bench.protocol import Array, BenchError

Attributes = dict[str, Any]


def _padding(attributes: Attributes) -> list[int]:
    pads: list[int] = attributes.get("pads", [0] * 4)
    if pads[:2] != pads[2:] or attributes.get("auto_pad", b"NOTSET") != b"NOTSET":
        raise BenchError("the interpreter needs even padding")
    return pads[:2]


def _conv(a: Attributes, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    strides, dilations = a.get("strides", 1), a.get("dilations", 1)
    return functional.conv2d(x, weights, bias, strides, _padding(a), dilations, a.get("group", 1))


def _max_pool(a: Attributes, x: Tensor) -> Tensor:
    window, strides, ceil = a["kernel_shape"], a.get("strides", 1), bool(a.get("ceil_mode"))
    return functional.max_pool2d(x, window, strides, _padding(a), ceil_mode=ceil)


def _gather(a: Attributes, x: Tensor, indices: Tensor) -> Tensor:
    axis = a.get("axis", 0)
    return x.select(axis, int(indices)) if indices.dim() == 0 else x.index_select(axis, indices)


def _slice(_: Attributes, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor) -> Tensor:
    index = [slice(None)] * x.dim()
    for start, end, axis in zip(starts.tolist(), ends.tolist(), axes.tolist(), strict=True):
        index[axis] = slice(start, end)
    return x[tuple(index)]


def _attention(_: Attributes, query: Tensor, scale: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query, keys.mT, values, scale=float(scale))


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, x, y: x + y,
    "Attention": _attention,
    "Cast": lambda a, x: x.to({onnx.TensorProto.INT64: torch.int64}[a["to"]]),
    "Clip": lambda _, x, low, high: x.clamp(float(low), float(high)),
    "Concat": lambda a, *parts: torch.cat(parts, a["axis"]),
    "ConstantOfShape": lambda a, shape: torch.full(
        shape.tolist(), onnx.numpy_helper.to_array(a["value"]).item()
    ),
    "Conv": _conv,
    "Div": lambda _, x, y: x.div(y, rounding_mode=None if x.is_floating_point() else "trunc"),
    "Equal": lambda _, x, y: x == y,
    "Erf": lambda _, x: x.erf(),
    "Expand": lambda _, x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": lambda a, x: x.reshape(math.prod(x.shape[: a.get("axis", 1)]), -1),
    "Gather": _gather,
    "Gelu": lambda _, x, *_constants: functional.gelu(x),
    "Gemm": lambda a, x, w, bias: functional.linear(x, w if a.get("transB") else w.T, bias),
    "GlobalAveragePool": lambda _, x: functional.adaptive_avg_pool2d(x, 1),
    "HardSigmoid": lambda _, x: functional.hardsigmoid(x),
    "HardSwish": lambda _, x: functional.hardswish(x),
    "LayerNormalization": lambda a, x, scale, bias: functional.layer_norm(
        x, scale.shape, scale, bias, a.get("epsilon", 1e-5)
    ),
    "Linear": lambda _, bias, x, weights: functional.linear(x, weights.T, bias),
    "MatMul": lambda _, x, y: x @ y,
    "MaxPool": _max_pool,
    "Mul": lambda _, x, y: x * y,
    "ReduceMean": lambda a, x: x.mean(a["axes"], keepdim=bool(a.get("keepdims", 1))),
    "Relu": lambda _, x: x.relu(),
    "Reshape": lambda _, x, shape: x.reshape(shape.tolist()),
    "Shape": lambda _, x: torch.tensor(x.shape),
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Silu": lambda _, x: functional.silu(x),
    "Slice": _slice,
    "Softmax": lambda a, x: x.softmax(a.get("axis", -1)),
    "Split": lambda a, x, sizes: x.split(sizes.tolist(), a.get("axis", 0)),
    "Squeeze": lambda _, x, axes: x.squeeze(tuple(axes.tolist())),
    "Transpose": lambda a, x: x.permute(a["perm"]),
    "Unsqueeze": lambda _, x, axis: x.unsqueeze(int(axis)),
    "Where": lambda _, condition, x, y: torch.where(condition, x, y),
}

# An operator with its operands, or a name that stands for any value. The names' values, in order of
# first appearance, are the fused operator's inputs. The check of outputs catches a false match.
Pattern = str | tuple["Pattern", ...]
_FUSIONS: dict[str, Pattern] = {
    "Silu": ("Mul", "x", ("Sigmoid", "x")),
    "Gelu": ("Mul", ("Mul", "x", ("Add", ("Erf", ("Div", "x", "root")), "one")), "half"),
    "Linear": ("Add", "bias", ("MatMul", "x", "weights")),
    "Attention": ("MatMul", ("Softmax", ("MatMul", ("Mul", "query", "scale"), "keys")), "values"),
}


@dataclass
class _Step:
    op: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Attributes


def _match(pattern: Pattern, value: str, makers: dict[str, _Step], bound: dict[str, str]) -> bool:
    if isinstance(pattern, str):
        return bound.setdefault(pattern, value) == value
    step = makers.get(value)
    if step is None or step.op != pattern[0]:
        return False
    operands = zip(pattern[1:], step.inputs, strict=True)
    return all(_match(operand, name, makers, bound) for operand, name in operands)


def _fuse(steps: list[_Step], outputs: list[str]) -> list[_Step]:
    """Rewrites the last step of each pattern, and drops the steps that nothing then needs."""
    makers = {step.outputs[0]: step for step in steps}
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if needed.isdisjoint(step.outputs):
            continue
        for op, pattern in _FUSIONS.items():
            bound: dict[str, str] = {}
            if _match(pattern, step.outputs[0], makers, bound):
                step.op, step.inputs = op, list(bound.values())
        needed.update(step.inputs)
        kept.append(step)
    return kept[::-1]


class Interpreter:
    def __init__(self, model: onnx.ModelProto, device: str, dtype: torch.dtype) -> None:
        self._device, self._dtype = device, dtype
        constants = {tensor.name: tensor for tensor in model.graph.initializer}
        steps = []
        for node in model.graph.node:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            if node.op_type == "Constant":
                constants[node.output[0]] = attributes["value"]
            else:
                steps.append(_Step(node.op_type, node.input, node.output, attributes))
        if missing := {step.op for step in steps} - _OPERATORS.keys():
            raise BenchError(f"the interpreter lacks {', '.join(sorted(missing))}")
        self._outputs = [output.name for output in model.graph.output]
        self._steps = _fuse(steps, self._outputs)
        self._constants = {
            name: self._upload(onnx.numpy_helper.to_array(tensor))
            for name, tensor in constants.items()
        }

    def _upload(self, array: Array) -> Tensor:
        tensor = torch.tensor(array)
        if not tensor.is_floating_point() or tensor.dim() == 0:
            return tensor
        layout = torch.channels_last if tensor.dim() == len("NCHW") else torch.contiguous_format
        return tensor.to(self._device, self._dtype, memory_format=layout)

    def run(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        values = self._constants | inputs
        uses = Counter([*self._outputs, *(name for step in self._steps for name in step.inputs)])
        for step in self._steps:
            result = _OPERATORS[step.op](step.attributes, *(values[name] for name in step.inputs))
            results = result if isinstance(result, tuple) else [result]
            values.update(zip(step.outputs, results, strict=True))
            # Dead tensors are freed as in eager code, so that their memory is reused while cached.
            uses.subtract(step.inputs)
            for name in step.inputs:
                if uses[name] == 0:
                    values.pop(name, None)
        return [values[name] for name in self._outputs]
