"""TFLite files as LiteRT sees them: their inputs, their right answers, and their int8 forms."""

import math
import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench import inputs, int8
from bench.cache import Cache
from bench.models import Case
from bench.protocol import Array, BenchError, Feed
from bench.reference import Reference

_MEDIAPIPE = "mediapipe==0.10.14"
_OPERATORS = schema.BuiltinOperator
_CALIBRATION_PICTURES = 2


def mediapipe(cache: Cache) -> Path:
    """A folder with the 14 models of MediaPipe's wheel, which pip downloads once."""

    def make(folder: Path) -> None:
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        command += ["--python-version=3.11", f"--dest={folder}", _MEDIAPIPE]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise BenchError(f"cannot download {_MEDIAPIPE}: {result.stderr.strip()}")
        (wheel,) = folder.iterdir()
        with zipfile.ZipFile(wheel) as archive:
            for name in (name for name in archive.namelist() if name.endswith(".tflite")):
                (folder / Path(name).name).write_bytes(archive.read(name))
        wheel.unlink()

    return cache.folder("mediapipe", [_MEDIAPIPE], make)


def _interpreter(path: Path, **options: Any) -> Any:
    interpreter = Interpreter(str(path), num_threads=1, **options)
    try:
        interpreter.allocate_tensors()
    except RuntimeError as error:
        raise BenchError(f"LiteRT cannot run it: {str(error).partition('.')[0]}") from error
    return interpreter


def _unpacked(path: Path) -> Any:
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def _code(model: Any, op: Any) -> int:
    entry = model.operatorCodes[op.opcodeIndex]
    return int(max(entry.builtinCode, entry.deprecatedBuiltinCode))


def _names(model: Any, role: str) -> list[str]:
    """Of the "inputs" or the "outputs", as Skiff has them."""
    graph = model.subgraphs[0]
    names = {index: graph.tensors[index].name for index in getattr(graph, role)}
    for signature in (one for one in model.signatureDefs or [] if one.subgraphIndex == 0):
        names |= {entry.tensorIndex: entry.name for entry in getattr(signature, role)}
    return [name.decode() for name in names.values()]


def _values(detail: dict[str, Any], seed: int) -> Array:
    shape, (scale, zero_point) = detail["shape"].tolist(), detail["quantization"]
    if len(shape) == len("NHWC"):
        planes = inputs.picture([shape[0], shape[3], shape[1], shape[2]], seed)
        values = planes.transpose(0, 2, 3, 1) / 3 + 0.6
    else:
        values = np.ones(shape)
    if scale:
        levels = np.iinfo(detail["dtype"])
        values = np.clip(np.round(values / scale) + zero_point, levels.min, levels.max)
    return np.ascontiguousarray(values, detail["dtype"])


def feed_for(path: Path, seed: int = 0) -> Feed:
    details = _interpreter(path).get_input_details()
    names = _names(_unpacked(path), "inputs")
    return {name: _values(detail, seed) for name, detail in zip(names, details, strict=True)}


def _macs(model: Any) -> int:
    graph, total = model.subgraphs[0], 0
    for op in graph.operators:
        if _code(model, op) in (
            _OPERATORS.CONV_2D,
            _OPERATORS.DEPTHWISE_CONV_2D,
            _OPERATORS.FULLY_CONNECTED,
        ):
            weights, result = (
                graph.tensors[i].shape.tolist() for i in (op.inputs[1], op.outputs[0])
            )
            total += math.prod(result[:-1]) * math.prod(weights)
    return total


def _evaluate(path: Path, feed: Feed) -> Reference:
    """By LiteRT with XNNPACK, as its own kernels lack MediaPipe's operators."""
    interpreter, model = _interpreter(path), _unpacked(path)
    for detail, array in zip(interpreter.get_input_details(), feed.values(), strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(one["index"]) for one in interpreter.get_output_details()]
    return Reference([dict(zip(_names(model, "outputs"), outputs, strict=True))], _macs(model))


def _with_dense_floats(path: Path) -> bytes:
    """The quantiser takes neither fp16 nor sparse weights."""
    model = _unpacked(path)
    graph = model.subgraphs[0]
    if any(_code(model, op) == _OPERATORS.CUSTOM for op in graph.operators):
        raise BenchError("LiteRT's quantiser takes no custom operators")
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = _interpreter(
        path, experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=True
    )
    interpreter.invoke()
    expansions = [
        op
        for op in graph.operators
        if _code(model, op) in (_OPERATORS.DEQUANTIZE, _OPERATORS.DENSIFY)
    ]
    graph.operators = [op for op in graph.operators if op not in expansions]
    for op in expansions:
        buffer = schema.BufferT()
        buffer.data = interpreter.get_tensor(op.outputs[0]).ravel().view(np.uint8)
        graph.tensors[op.outputs[0]].buffer = len(model.buffers)
        model.buffers.append(buffer)
    for op in expansions:
        graph.tensors[op.inputs[0]].buffer, graph.tensors[op.inputs[0]].sparsity = 0, None
    used = sorted({op.opcodeIndex for op in graph.operators})  # it refuses a code that no one uses
    model.operatorCodes = [model.operatorCodes[index] for index in used]
    for op in graph.operators:
        op.opcodeIndex = used.index(op.opcodeIndex)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def quantize(path: Path, target: Path) -> None:
    """By LiteRT's own quantiser: int8 for each channel, between float inputs and outputs."""
    content = _with_dense_floats(path)
    quantizer = calibration.CalibrationWrapper(content, [], [])
    quantizer.Prepare()
    for seed in range(_CALIBRATION_PICTURES):
        quantizer.FeedTensor(list(feed_for(path, seed).values()))
    floats, activations, biases = (np.dtype(name).num for name in ("float32", "int8", "int32"))
    target.write_bytes(
        quantizer.QuantizeModel(floats, floats, False, activations, biases, False, False)
    )


class _TfliteCase(Case):
    @cached_property
    def reference(self) -> Reference:
        return _evaluate(self.path, self.feeds[0])


def opened(path: Path) -> Case:
    return _TfliteCase(path.stem, path, [feed_for(path)], path)


def quantized(cache: Cache, case: Case) -> Case:
    name = case.path.name
    folder = cache.folder(
        f"{case.name}-int8", [case.path, Path(__file__)], lambda to: quantize(case.path, to / name)
    )
    result = replace(case, path=folder / name)
    result.tolerance = int8.tolerance(result, case)
    return result
