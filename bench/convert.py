"""Converts models for the engines that cannot read them, each with its maker's own tool."""

import importlib.metadata
import shutil
import sys
import tempfile
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter

from bench.cache import Cache
from bench.process import run_tool
from bench.protocol import BenchError, Feed
from bench.simplify import simplify

_PNNX_TYPES = {"float32": "f32", "int32": "i32", "int64": "i64"}
_PNNX_TABLE_ROWS = 128


def _package(name: str) -> importlib.metadata.Distribution:
    try:
        return importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        raise BenchError(f"the converter's package, {name}, is not installed") from None


def paddle_to_onnx(cache: Cache, program: Path, shape: Sequence[int]) -> Path:
    sizes = ",".join(map(str, shape))

    def make(folder: Path) -> None:
        _package("paddle2onnx")
        script, product = Path(__file__).with_name("paddle_to_onnx.py"), folder / "model.onnx"
        command: list[str | Path] = [
            sys.executable,
            "-P",
            script,
            program.with_suffix(""),
            sizes,
            product,
        ]
        run_tool("paddle2onnx", command, product)

    weights = program.with_suffix(".pdiparams")
    return cache.folder("paddle2onnx", [program, weights, sizes], make) / "model.onnx"


def onnx_to_mnn(cache: Cache, model: Path, options: Sequence[str]) -> Path:
    # The `mnnconvert` command wraps this call in usage reporting.
    script = "import sys, _tools; _tools.mnnconvert(sys.argv)"

    def make(folder: Path) -> None:
        product = folder / "model.mnn"
        files: list[str | Path] = ["--modelFile", model, "--MNNModel", product]
        run_tool("MNN", [sys.executable, "-c", script, "-f", "ONNX", *files, *options], product)

    return cache.folder("mnn", [model, _package("MNN").version, *options], make) / "model.mnn"


def _pnnx_shapes(feed: Feed) -> str:
    return ",".join(
        f"[{','.join(map(str, array.shape))}]{_PNNX_TYPES.get(array.dtype.name, '')}"
        for array in feed.values()
    )


def _lengthen_tables(model: onnx.ModelProto) -> None:
    """pnnx tries a model on small random integers, which must be rows of every embedding table."""
    inputs = {value.name for value in model.graph.input}
    lookups = [node for node in model.graph.node if node.op_type == "Gather"]
    tables = {node.input[0] for node in lookups if node.input[1] in inputs}
    for tensor in model.graph.initializer:
        if tensor.name in tables and tensor.dims[0] < _PNNX_TABLE_ROWS:
            rows = onnx.numpy_helper.to_array(tensor)
            rows = np.resize(rows, (_PNNX_TABLE_ROWS, *rows.shape[1:]))
            tensor.CopyFrom(onnx.numpy_helper.from_array(rows, tensor.name))


def _with_modern_resize(model: onnx.ModelProto) -> onnx.ModelProto:
    """pnnx does not know the Resize of opset 10, nor the region that the upgrade gives it."""
    if not any(entry.domain == "" and entry.version == 10 for entry in model.opset_import):
        return model
    model = onnx.version_converter.convert_version(model, 13)
    meaning = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for node in (node for node in model.graph.node if node.op_type == "Resize"):
        node.input[1] = ""
        kept = [old for old in node.attribute if old.name not in meaning]
        del node.attribute[:]
        node.attribute.extend([*kept, *starmap(onnx.helper.make_attribute, meaning.items())])
    return model


def onnx_to_ncnn(cache: Cache, model: Path, feeds: Sequence[Feed]) -> Path:
    """Returns the .param file. Sizes that differ between the first two feeds stay free."""
    package = _package("pnnx")
    shapes = [
        f"{option}={_pnnx_shapes(feed)}"
        for option, feed in zip(["inputshape", "inputshape2"], feeds, strict=False)
    ]

    def make(folder: Path) -> None:
        # pnnx writes beside its input. Its Python wrapper needs PyTorch; the program does not.
        readable = _with_modern_resize(onnx.load(model))
        _lengthen_tables(readable)
        onnx.save(readable, folder / "model.onnx")
        program = str(package.locate_file("pnnx/pnnx"))
        product = folder / "model.ncnn.param"
        run_tool("pnnx", [program, "model.onnx", "fp16=0", *shapes], product)
        # ncnn cannot cast an integer mask, so the runner passes it as floats.
        product.write_bytes(product.read_bytes().replace(b"\nTensor.to ", b"\nNoop "))
        for file in folder.iterdir():
            if ".ncnn." not in file.name:
                file.unlink()

    return cache.folder("ncnn", [model, package.version, *shapes], make) / "model.ncnn.param"


def _onnx2tf(cache: Cache, model: Path, feed: Feed) -> Path:
    shapes = str([array.shape for array in feed.values()])

    def make(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            simplify(model, feed, Path(scratch, "model.onnx"))
            product = Path(scratch, "model_float32.tflite")
            options = ["-i", "model.onnx", "-o", ".", "--not_use_onnxsim", "--non_verbose"]
            run_tool("onnx2tf", [sys.executable, "-m", "onnx2tf", *options], product)
            shutil.move(product, folder / "model.tflite")

    sources: list[Path | str] = [model, _package("onnx2tf").version, shapes]
    return cache.folder("litert", sources, make) / "model.tflite"


def onnx_to_tflite(cache: Cache, model: Path, feed: Feed) -> Path:
    """For the sizes of one feed. Inputs and outputs with channels may come to have them last."""
    rough = _onnx2tf(cache, model, feed)
    from bench import litert  # the other peers do without LiteRT

    sources: list[Path | str] = [rough, *sorted(Path(litert.__file__).parent.glob("*.py"))]
    folder = cache.folder("litert-tidy", sources, lambda to: litert.tidy(rough, to / rough.name))
    return folder / rough.name
