"""What Skiff tells about a model, a machine, a plan and a run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skiff import _native
from skiff._arrays import numpy_dtype


@dataclass(frozen=True)
class TensorInfo:
    """A model's input or output.

    None in `shape` is a free dimension. `shape` itself is None where even the rank is unknown.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None


@dataclass(frozen=True)
class DeviceInfo:
    """`name` is a value for `device=`. `description` is the hardware, or why it is unavailable."""

    name: str
    description: str
    available: bool
    properties: dict[str, str]


@dataclass(frozen=True)
class NodeReport:
    """One node of the optimised graph. `reason` says why it left the chosen device, if it did.

    `precision` is what it computes in, such as "int8".
    """

    name: str
    op: str
    device: str
    reason: str
    inputs: list[str]
    outputs: list[TensorInfo]
    macs: int
    precision: str = ""


@dataclass(frozen=True)
class PlanReport:
    """A model as it runs on one set of input shapes.

    `repairs` tells what Skiff did to keep half precision right, such as moving layers to fp32.
    """

    nodes: list[NodeReport]
    outputs: list[TensorInfo]
    weight_bytes: int
    activation_bytes: int
    repairs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StepProfile:
    """One kernel launch or copy of a timed run. `name` is the node that it computes.

    `counters` are the device's own, such as an FPGA's cycles and stalls.
    """

    name: str
    kernel: str
    device: str
    precision: str
    start_seconds: float
    seconds: float
    macs: int
    bytes: int
    counters: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class MemoryUse:
    """Bytes that a predictor holds. Predictors of one model share the weights."""

    weights: int
    activations: int


@dataclass(frozen=True)
class PeakRates:
    """A device's measured ceilings; 0 where it has no measure."""

    macs_per_second: float
    bytes_per_second: float


def devices() -> list[DeviceInfo]:
    """The devices of this machine. A back end that finds none lists itself as unavailable."""
    return [DeviceInfo(*device) for device in _native.devices()]


def tensor_infos(tensors: "list[_native.TensorTuple]") -> list[TensorInfo]:
    return [TensorInfo(name, numpy_dtype(dtype), shape) for name, dtype, shape in tensors]


def plan_report(plan: "_native.PlanTuple") -> PlanReport:
    nodes, outputs, weight_bytes, activation_bytes, repairs = plan
    reports = [
        NodeReport(name, op, device, reason, inputs, tensor_infos(results), macs, precision)
        for name, op, device, reason, inputs, results, macs, precision in nodes
    ]
    return PlanReport(reports, tensor_infos(outputs), weight_bytes, activation_bytes, repairs)
