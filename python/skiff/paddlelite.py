"""The classes of `paddlelite.lite`, run by Skiff. docs/paddle-lite.md maps one to the other.

from skiff.paddlelite import *  # was: from paddlelite.lite import *
"""

import dataclasses
import enum
import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import skiff
from skiff import _native
from skiff._model import Bytes
from skiff._paths import path_text

__all__ = [
    "CLPrecisionType",
    "CLTuneMode",
    "CxxConfig",
    "CxxPredictor",
    "DataLayoutType",
    "LightPredictor",
    "MobileConfig",
    "Opt",
    "Place",
    "PowerMode",
    "PrecisionType",
    "TargetType",
    "Tensor",
    "create_paddle_predictor",
]

_Path: TypeAlias = str | os.PathLike[str]

# The metadata that says "opencl" in a file that was made for it.
_TARGET_KEY = "paddle_lite.target"
_VERSION = f"skiff {skiff.__version__}"


class _Enumeration(enum.IntEnum):
    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class TargetType(_Enumeration):
    Unk, Host, X86, CUDA, ARM, OpenCL, Any, FPGA, NPU, XPU, BM, MLU, RKNPU, APU = range(14)
    HUAWEI_ASCEND_NPU, IMAGINATION_NNA, INTEL_FPGA, Metal, NNAdapter = range(14, 19)


class PrecisionType(_Enumeration):
    Unk, FP32, INT8, INT32, Any, FP16, BOOL, INT64, INT16, UINT8, FP64 = range(11)


class DataLayoutType(_Enumeration):
    Unk, NCHW, Any, NHWC, ImageDefault, ImageFolder, ImageNW = range(7)
    MetalTexture2DArray, MetalTexture2D = range(7, 9)


class PowerMode(_Enumeration):
    LITE_POWER_HIGH, LITE_POWER_LOW, LITE_POWER_FULL, LITE_POWER_NO_BIND = range(4)
    LITE_POWER_RAND_HIGH, LITE_POWER_RAND_LOW = range(4, 6)


class CLTuneMode(_Enumeration):
    CL_TUNE_NONE, CL_TUNE_RAPID, CL_TUNE_NORMAL, CL_TUNE_EXHAUSTIVE = range(4)


class CLPrecisionType(_Enumeration):
    CL_PRECISION_AUTO, CL_PRECISION_FP32, CL_PRECISION_FP16 = range(3)


@dataclasses.dataclass(frozen=True)
class Place:
    """Where a model may run. Only `target` matters to Skiff."""

    target: TargetType
    precision: PrecisionType = PrecisionType.FP32
    layout: DataLayoutType = DataLayoutType.NCHW
    device: int = 0

    def is_valid(self) -> bool:
        return all((self.target, self.precision, self.layout))  # each Unk is 0


class Tensor:
    """A handle to one of a predictor's inputs or outputs. Its elements are on the host."""

    def __init__(self, info: skiff.TensorInfo) -> None:
        self._name = info.name
        self._dtype = info.dtype
        self._shape = [-1 if size is None else size for size in info.shape or ()]
        self._lod: list[list[int]] = []
        self._array: NDArray[Any] | None = None

    def resize(self, shape: Sequence[int]) -> None:
        self._shape = [int(size) for size in shape]

    def shape(self) -> list[int]:
        """At first it is the one that the model declares, with -1 for a free size."""
        return list(self._shape)

    def target(self) -> TargetType:
        return TargetType.Host

    def precision(self) -> PrecisionType:
        name = self._dtype.name.replace("float", "fp").upper()
        return PrecisionType.__members__.get(name, PrecisionType.Unk)

    def lod(self) -> list[list[int]]:
        return self._lod

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._lod = [list(level) for level in lod]

    def from_numpy(self, array: ArrayLike, place: TargetType = TargetType.Host) -> None:
        """Copies the array, with its shape and its type."""
        self._hold(np.array(array, order="C"))

    def numpy(self) -> NDArray[Any]:
        """The elements themselves: writing to an input's changes the next run."""
        if self._array is None or min(self._shape, default=0) < 0 or self._size > self._array.size:
            raise skiff.Error(
                f"'{self._name}' holds no data of shape {self._shape}: "
                "fill an input after resize, and read an output after run"
            )
        return self._array.reshape(-1)[: self._size].reshape(self._shape)

    def set_float_data(self, data: ArrayLike, type: TargetType = TargetType.Host) -> None:
        self._fill(data, np.float32)

    def set_int32_data(self, data: ArrayLike, type: TargetType = TargetType.Host) -> None:
        self._fill(data, np.int32)

    def set_int8_data(self, data: ArrayLike, type: TargetType = TargetType.Host) -> None:
        self._fill(data, np.int8)

    def set_uint8_data(self, data: ArrayLike, type: TargetType = TargetType.Host) -> None:
        self._fill(data, np.uint8)

    def float_data(self) -> list[float]:
        return self._values(np.float32)

    def int32_data(self) -> list[int]:
        return self._values(np.int32)

    def int8_data(self) -> list[int]:
        return self._values(np.int8)

    def uint8_data(self) -> list[int]:
        return self._values(np.uint8)

    @property
    def _size(self) -> int:
        return math.prod(self._shape)

    def _hold(self, array: NDArray[Any]) -> None:
        self._array, self._dtype, self._shape = array, array.dtype, list(array.shape)

    def _fill(self, data: ArrayLike, dtype: DTypeLike) -> None:
        values = np.array(data, dtype, order="C")
        if values.size != self._size or -1 in self._shape:
            raise skiff.Error(f"'{self._name}' has shape {self._shape}, found {values.size} values")
        self._hold(values.reshape(self._shape))

    def _values(self, dtype: DTypeLike) -> list[Any]:
        if self._dtype != dtype:
            raise skiff.Error(f"'{self._name}' holds {self._dtype}, not {np.dtype(dtype)}")
        values: list[Any] = self.numpy().ravel().tolist()
        return values


def _no_effect(self: object, *arguments: object, **keywords: object) -> None:
    """Has no effect in Skiff."""


class _ModelFiles:
    """Where a model is. A buffer comes first, then a file, then a folder."""

    _model_dir = _model_file = _param_file = ""
    _buffers: tuple[bytes, bytes] | None = None

    def set_model_dir(self, folder: _Path) -> None:
        self._model_dir = os.fspath(folder)

    def set_model_file(self, path: _Path) -> None:
        self._model_file = os.fspath(path)

    def set_param_file(self, path: _Path) -> None:
        self._param_file = os.fspath(path)

    def model_dir(self) -> str:
        return self._model_dir

    def model_file(self) -> str:
        return self._model_file

    def param_file(self) -> str:
        return self._param_file

    def _load(self) -> skiff.Model:
        if self._buffers:
            return skiff.load(*self._buffers)
        if self._model_file and self._param_file:
            graph, parameters = path_text(self._model_file), path_text(self._param_file)
            return skiff.Model(_native.load_files(graph, parameters))
        return skiff.load(self._model_file or self._model_dir)


class _Config(_ModelFiles):
    _threads = 1
    _power_mode = PowerMode.LITE_POWER_NO_BIND
    _cache_dir: Path | None = None
    _tune_mode = CLTuneMode.CL_TUNE_NONE
    _opencl_precision = CLPrecisionType.CL_PRECISION_AUTO
    _places: tuple[Place, ...] = ()

    def set_model_buffer(
        self, program: Bytes, program_bytes: int, params: Bytes, params_bytes: int
    ) -> None:
        self._buffers = bytes(program[:program_bytes]), bytes(params[:params_bytes])

    def is_model_from_memory(self) -> bool:
        return self._buffers is not None

    def set_threads(self, threads: int) -> None:
        self._threads = threads

    def threads(self) -> int:
        return self._threads

    def set_power_mode(self, mode: PowerMode) -> None:
        """Has no effect in Skiff."""
        self._power_mode = mode

    def power_mode(self) -> PowerMode:
        return self._power_mode

    def set_opencl_binary_path_name(self, folder: _Path, name: str) -> None:
        """Skiff keeps its compiled programs and its tunings in `folder`/skiff_cache."""
        if folder:
            self._cache_dir = Path(folder, "skiff_cache")

    def set_opencl_tune(
        self, mode: CLTuneMode, folder: _Path = "", name: str = "", repeats: int = 4
    ) -> None:
        self._tune_mode = mode
        if not self._cache_dir:
            self.set_opencl_binary_path_name(folder, name)

    def set_opencl_precision(self, precision: CLPrecisionType) -> None:
        self._opencl_precision = precision

    set_metal_lib_path = set_metal_use_mps = set_metal_use_memory_reuse = _no_effect
    set_nnadapter_device_names = set_nnadapter_context_properties = _no_effect
    set_nnadapter_model_cache_dir = set_nnadapter_model_cache_buffers = _no_effect
    set_nnadapter_dynamic_shape_info = _no_effect

    def _wants_opencl(self, model: skiff.Model) -> bool:
        if not self._places:
            return model.metadata.get(_TARGET_KEY) == "opencl"
        return any(place.target == TargetType.OpenCL for place in self._places)

    def _options(self, opencl: bool) -> dict[str, Any]:
        options = {"threads": max(self._threads, 1)}
        if not opencl:
            return options
        if not any(device.name == "opencl:0" for device in skiff.devices()):
            message = "there is no OpenCL device, so the model runs on the CPU"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            return options
        return {
            **options,
            "device": "opencl",
            "precision": (None, "fp32", "fp16")[self._opencl_precision],
            "tune_seconds": (0, 2, 10, 60)[self._tune_mode],
            "cache_dir": self._cache_dir,
        }


class MobileConfig(_Config):
    """For a file from `opt`, which runs on OpenCL if it was made for it."""

    def set_model_from_file(self, path: _Path) -> None:
        self.set_model_file(path)
        self._buffers = None

    def set_model_from_buffer(self, content: Bytes) -> None:
        self._buffers = bytes(content), b""


class CxxConfig(_Config):
    """For a Paddle model, which runs on OpenCL if that is among its places."""

    def set_valid_places(self, places: Sequence[Place]) -> None:
        self._places = tuple(places)

    set_passes_internal = add_discarded_pass = _no_effect
    set_nnadapter_subgraph_partition_config_path = _no_effect
    set_nnadapter_mixed_precision_quantization_config_path = _no_effect


def _find(tensors: list[Tensor], key: int | str, kind: str) -> Tensor:
    for index, tensor in enumerate(tensors):
        if key in (index, tensor._name):
            return tensor
    raise skiff.Error(f"there is no {kind} {key!r}: the model has {[t._name for t in tensors]}")


def _write(model: skiff.Model, prefix: _Path, opencl: bool, weights: str | None = None) -> None:
    target = {_TARGET_KEY: "opencl" if opencl else "cpu"}
    skiff.pack(model, f"{os.fspath(prefix)}.nb", weights=weights, metadata=target)


class LightPredictor:
    """Made by create_paddle_predictor. `native` is the skiff.Predictor behind it."""

    def __init__(self, config: _Config) -> None:
        model = config._load()
        self._opencl = config._wants_opencl(model)
        self.native = skiff.Predictor(model, **config._options(self._opencl))
        self._inputs = [Tensor(info) for info in model.inputs]
        self._outputs = [Tensor(info) for info in model.outputs]

    def get_input(self, index: int) -> Tensor:
        return _find(self._inputs, index, "input")

    def get_output(self, index: int) -> Tensor:
        return _find(self._outputs, index, "output")

    def get_input_by_name(self, name: str) -> Tensor:
        return _find(self._inputs, name, "input")

    def get_output_by_name(self, name: str) -> Tensor:
        return _find(self._outputs, name, "output")

    def get_input_names(self) -> list[str]:
        return [tensor._name for tensor in self._inputs]

    def get_output_names(self) -> list[str]:
        return [tensor._name for tensor in self._outputs]

    def run(self) -> None:
        results = self.native.run({tensor._name: tensor.numpy() for tensor in self._inputs})
        for tensor in self._outputs:
            tensor._hold(results[tensor._name])

    def get_version(self) -> str:
        return _VERSION


class CxxPredictor(LightPredictor):
    def save_optimized_model(self, prefix: _Path) -> None:
        """Writes `prefix`.nb in Skiff's own format, which MobileConfig opens."""
        _write(self.native.model, prefix, self._opencl)


def create_paddle_predictor(config: MobileConfig | CxxConfig) -> Any:
    """A LightPredictor for a MobileConfig, and a CxxPredictor for a CxxConfig."""
    return CxxPredictor(config) if isinstance(config, CxxConfig) else LightPredictor(config)


class Opt(_ModelFiles):
    """Packs a model as `skiff opt` does."""

    _prefix = ""
    _opencl = _fp16 = _quantize = False
    _quantized_weights = "fp16"

    def set_optimize_out(self, prefix: _Path) -> None:
        self._prefix = os.fspath(prefix)

    def set_valid_places(self, targets: str) -> None:
        self._opencl = "opencl" in targets.lower()

    def set_model_type(self, kind: str) -> None:
        if kind != "naive_buffer":
            raise skiff.Error(f"Skiff writes only 'naive_buffer', not '{kind}'")

    def enable_fp16(self) -> None:
        self._fp16 = True

    def set_quant_model(self, quantize: bool) -> None:
        self._quantize = quantize

    def set_quant_type(self, kind: str) -> None:
        if kind not in ("QUANT_INT8", "QUANT_INT16"):
            raise skiff.Error(f"expected 'QUANT_INT8' or 'QUANT_INT16', found '{kind}'")
        self._quantized_weights = "int8" if kind == "QUANT_INT8" else "fp16"

    set_sparse_model = set_sparse_threshold = set_passes_internal = record_model_info = _no_effect

    def check_if_model_supported(self, print_ops: bool = True) -> None:
        """Raises skiff.Unsupported, with every operator that Skiff lacks."""
        self._load()

    def run(self) -> None:
        if not self._prefix:
            raise skiff.Error("name the output with set_optimize_out")
        weights = self._quantized_weights if self._quantize else "fp16" if self._fp16 else None
        _write(self._load(), self._prefix, self._opencl, weights)

    def run_optimize(
        self, folder: _Path, program: _Path, params: _Path, kind: str, targets: str, prefix: _Path
    ) -> None:
        self.set_model_dir(folder)
        self.set_model_file(program)
        self.set_param_file(params)
        self.set_model_type(kind)
        self.set_valid_places(targets)
        self.set_optimize_out(prefix)
        self.run()

    def version(self) -> str:
        return _VERSION
