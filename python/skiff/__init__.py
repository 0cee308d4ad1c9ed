"""Runs Paddle and ONNX models on a CPU, an OpenCL GPU or an FPGA.

predictor = skiff.Predictor("model.onnx", device="opencl")
outputs = predictor.run({"image": image})
"""

from skiff import _native, text, vision
from skiff._custom import CustomOperator, TensorType
from skiff._decoder import Decoder
from skiff._errors import Error, Unsupported
from skiff._model import Limits, Model, load
from skiff._pack import pack
from skiff._predictor import Predictor
from skiff._quantize import (
    QuantizedAccuracy,
    QuantizedLayer,
    QuantizeReport,
    RoundedLayer,
    quantize,
    quantize_weights,
)
from skiff._report import (
    DeviceInfo,
    MemoryUse,
    NodeReport,
    PeakRates,
    PlanReport,
    StepProfile,
    TensorInfo,
    devices,
)

__version__: str = _native.version

__all__ = [
    "CustomOperator",
    "Decoder",
    "DeviceInfo",
    "Error",
    "Limits",
    "MemoryUse",
    "Model",
    "NodeReport",
    "PeakRates",
    "PlanReport",
    "Predictor",
    "QuantizeReport",
    "QuantizedAccuracy",
    "QuantizedLayer",
    "RoundedLayer",
    "StepProfile",
    "TensorInfo",
    "TensorType",
    "Unsupported",
    "devices",
    "load",
    "pack",
    "quantize",
    "quantize_weights",
    "text",
    "vision",
]
