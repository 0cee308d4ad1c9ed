"""Skiff as an ONNX backend, for ONNX's own test runner. It needs the `onnx` package.

    runner = onnx.backend.test.BackendTest(skiff.onnx_backend, __name__)

A device is ONNX's "CPU", or any of Skiff's, such as "opencl".
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import BackendRep, namedtupledict

import skiff

__all__ = ["prepare", "run_model", "run_node", "supports_device"]


class _Prepared(BackendRep):
    def __init__(self, predictor: skiff.Predictor) -> None:
        self._predictor = predictor

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict or one array. Outputs go by index or name."""
        if isinstance(inputs, Sequence):
            names = [info.name for info in self._predictor.inputs]
            if len(inputs) != len(names):
                raise skiff.Error(f"the model's inputs are {names}, but {len(inputs)} were given")
            inputs = dict(zip(names, inputs, strict=True))
        outputs = self._predictor.run(inputs)
        order = [info.name for info in self._predictor.outputs]
        return namedtupledict("Outputs", order)(*(outputs[name] for name in order))


def supports_device(device: str) -> bool:
    name = device.lower()
    return any(name in (info.name, info.name.partition(":")[0]) for info in skiff.devices())


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Raises skiff.Unsupported for a model that Skiff cannot run.

    The precision is fp32 on every device, as ONNX's tolerances expect. Other keyword arguments,
    which the test runner uses for its own settings, are ignored.
    """
    return _Prepared(skiff.Predictor(model.SerializeToString(), device.lower(), "fp32"))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    """Runs one node, in the opset `opset_version` or else the newest."""
    if not isinstance(inputs, Mapping):
        inputs = dict(zip(filter(None, node.input), inputs, strict=True))
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    graph = helper.make_graph(
        [node],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device)
