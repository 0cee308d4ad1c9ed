"""The one graph of a TFLite file, in a form that can be edited. A tensor is known by its index."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.protocol import Array

_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_TYPES = {"float32": schema.TensorType.FLOAT32, "int32": schema.TensorType.INT32}
_LAST_SHORT_CODE = 127


@dataclass(eq=False)
class Op:
    name: str
    inputs: list[int]
    outputs: list[int]
    options: Any = None  # the schema's object


class Graph:
    def __init__(self, path: Path) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
        self._graph = self._model.subgraphs[0]
        codes = self._model.operatorCodes
        names = [_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes]
        self.ops = [
            Op(names[op.opcodeIndex], op.inputs.tolist(), op.outputs.tolist(), op.builtinOptions)
            for op in self._graph.operators
        ]
        self.outputs: list[int] = self._graph.outputs.tolist()

    def shape(self, tensor: int) -> list[int]:
        sizes = self._graph.tensors[tensor].shape
        return [] if sizes is None else [int(size) for size in sizes]

    def constant(self, tensor: int) -> Array | None:
        """None for a tensor that a run computes, or of a type that no edit needs."""
        entry = self._graph.tensors[tensor]
        data = self._model.buffers[entry.buffer].data
        dtype = next((name for name, code in _TYPES.items() if code == entry.type), None)
        if data is None or not len(data) or dtype is None:
            return None
        return np.frombuffer(data, dtype).reshape(self.shape(tensor))

    def add_tensor(self, shape: Sequence[int], like: int) -> int:
        return self._add(shape, self._graph.tensors[like].type, 0)

    def add_constant(self, values: Any, dtype: str = "int32") -> int:
        array = np.asarray(values, dtype)
        self._model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return self._add(array.shape, _TYPES[dtype], len(self._model.buffers) - 1)

    def _add(self, shape: Sequence[int], kind: int, buffer: int) -> int:
        index = len(self._graph.tensors)
        self._graph.tensors.append(schema.TensorT(list(shape), kind, buffer, f"added{index}"))
        return index

    def transpose(self, tensor: int, order: Sequence[int], result: int | None = None) -> Op:
        if result is None:
            result = self.add_tensor(np.take(self.shape(tensor), order).tolist(), tensor)
        return Op("TRANSPOSE", [tensor, self.add_constant(order)], [result])

    def reshape(self, tensor: int, result: int) -> Op:
        return Op("RESHAPE", [tensor, self.add_constant(self.shape(result))], [result])

    def live_ops(self) -> list[Op]:
        needed, kept = set(self.outputs), []
        for op in reversed(self.ops):
            if not needed.isdisjoint(op.outputs):
                needed.update(op.inputs)
                kept.append(op)
        return kept[::-1]

    def save(self, path: Path) -> None:
        ops = self.live_ops()
        names = list(dict.fromkeys(op.name for op in ops))
        codes = [getattr(schema.BuiltinOperator, name) for name in names]
        self._model.operatorCodes = [
            schema.OperatorCodeT(min(code, _LAST_SHORT_CODE), builtinCode=code) for code in codes
        ]
        self._graph.operators = [
            schema.OperatorT(
                names.index(op.name),
                op.inputs,
                op.outputs,
                getattr(schema.BuiltinOptions, type(op.options).__name__[:-1], 0),
                op.options,
            )
            for op in ops
        ]
        self._graph.outputs, self._model.signatureDefs = self.outputs, None
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
