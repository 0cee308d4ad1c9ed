"""The engines: how each one's worker starts, which file it reads, and the settings worth trying."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import onnx

from bench import convert
from bench.cache import Cache
from bench.models import Case
from bench.protocol import BenchError, Json

SKIFF = "skiff"

# Gives the file that an engine opens, and the settings that depend on the model.
Prepare = Callable[[Cache, Case], tuple[Path, Json]]


@dataclass(frozen=True)
class Engine:
    """An engine at one setting. Rows with the same name compete, and the fastest stands for it."""

    name: str
    command: list[str]
    prepare: Prepare
    variant: str = "default"
    settings: Json = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    tolerance: float = 1e-3  # of the largest output
    in_floats: bool = False  # it runs the model that a quantised one was made from


def worker(runner: str, python: str = sys.executable) -> list[str]:
    return [python, "-m", "bench.worker", f"bench.runners.{runner}"]


def as_published(_cache: Cache, case: Case) -> tuple[Path, Json]:
    return case.path, {}


def as_onnx(_cache: Cache, case: Case) -> tuple[Path, Json]:
    return case.onnx, {}


def _with_fixed_sizes(_cache: Cache, case: Case) -> tuple[Path, Json]:
    """Tells ONNX Runtime the free sizes that never change, so that it folds shape arithmetic."""
    sizes = {}
    for value in onnx.load(case.onnx, load_external_data=False).graph.input:
        for axis, size in enumerate(value.type.tensor_type.shape.dim):
            seen = {feed[value.name].shape[axis] for feed in case.feeds if value.name in feed}
            if size.dim_param and len(seen) == 1:
                sizes[size.dim_param] = seen.pop()
    return case.onnx, {"sizes": sizes}


def _for_ncnn(cache: Cache, case: Case) -> tuple[Path, Json]:
    return convert.onnx_to_ncnn(cache, case.onnx, case.feeds), {}


def _for_mnn(options: list[str], cache: Cache, case: Case) -> tuple[Path, Json]:
    return convert.onnx_to_mnn(cache, case.onnx, options), {}


def _for_litert(cache: Cache, case: Case) -> tuple[Path, Json]:
    if len(case.feeds) > 1:
        raise BenchError("it is converted for one shape, and this model has several")
    shapes = [answer.shape for answer in case.reference.answers[0].values()]
    return convert.onnx_to_tflite(cache, case.onnx, case.feeds[0]), {"output_shapes": shapes}


def _as_paddle(_cache: Cache, case: Case) -> tuple[Path, Json]:
    if case.paddle is None:
        raise BenchError("it reads only Paddle models")
    return case.paddle, {}


def skiff(driver: Path | None) -> Engine:
    return Engine(SKIFF, [str(driver)] if driver else worker("skiff"), as_published)


_MNN_SAFE = ["--optimizePrefer", "2"]
_MNN_BOLD = [*_MNN_SAFE, "--optimizeLevel", "2", "--transformerFuse", "--useOriginRNNImpl"]

CPU_PEERS = [
    Engine("onnxruntime", worker("onnxruntime"), _with_fixed_sizes),
    Engine("openvino", worker("openvino"), as_onnx),
    Engine("ncnn", worker("ncnn"), _for_ncnn),
    Engine("ncnn", worker("ncnn"), _for_ncnn, "direct convolution", {"sgemm": False}),
    Engine("mnn", worker("mnn"), partial(_for_mnn, _MNN_SAFE)),
    Engine("mnn", worker("mnn"), partial(_for_mnn, _MNN_BOLD), "all fusions"),
    Engine("litert", worker("litert"), _for_litert),
    Engine("paddlelite", worker("paddlelite"), _as_paddle),
]


def capped_to_avx2(engine: Engine) -> Engine | None:
    """None for an engine that has no cap, on a CPU that has more."""
    if not engine.name.startswith((SKIFF, "openvino", "ncnn")):
        flags = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
        return None if {"avx512f", "avx_vnni"} & set(flags) else engine
    return replace(
        engine,
        settings=engine.settings | {"max_isa": "avx2"},
        environment={**engine.environment, "ONEDNN_MAX_CPU_ISA": "AVX2"},
    )


def under_python(engine: Engine, pythons: Mapping[str, str]) -> Engine:
    """Moves an engine to the interpreter that is named for it, if one is."""
    return replace(
        engine, command=[pythons.get(engine.name, engine.command[0]), *engine.command[1:]]
    )
