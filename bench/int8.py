"""The int8 command: Skiff beside its own fp32, and beside the peers on the same QDQ files."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnxruntime

from bench import engines, qdq, simplify, zoo
from bench.cache import Cache
from bench.engines import SKIFF, Engine
from bench.measure import Bench
from bench.models import Case
from bench.process import cores
from bench.protocol import BenchError, Json
from bench.reference import relative_error

MEASURES = ["latency"]
MODELS = [name for name in zoo.NETWORKS if name != "vit_tiny"]
PEERS = ["onnxruntime", "openvino"]

# One level that rounds the other way changes all later roundings. So two right engines differ
# about as much as either differs from the float model, and one may be off by twice that.
_LEEWAY = 2


def tolerance(in_int8: Case, in_floats: Case) -> float:
    answers = (case.reference.answers[0].values() for case in (in_int8, in_floats))
    return _LEEWAY * max(map(relative_error, *answers))


def quantized(cache: Cache, seven_bits: bool, case: Case) -> Case:
    """The same model as a QDQ file."""
    if len(case.feeds) > 1:
        raise BenchError(f"{case.name} has several input shapes, and the int8 files have one")
    sources: list[Path | str] = [case.onnx, Path(qdq.__file__), Path(simplify.__file__)]
    sources.append(onnxruntime.__version__)
    sources.append(f"{seven_bits} {case.input} {[one.shape for one in case.feeds[0].values()]}")

    def make(folder: Path) -> None:
        qdq.quantize(case.onnx, case.feeds, folder / "model.onnx", reduce_range=seven_bits)

    path = cache.folder(f"{case.name}-int8", sources, make) / "model.onnx"
    result = replace(case, path=path, onnx=path, paddle=None, module=None, in_floats=case)
    result.tolerance = tolerance(result, case)
    return result


def _skiffs(driver: Path | None) -> list[Engine]:
    default = engines.skiff(driver)
    return [
        replace(default, settings={"precision": "int8"}),
        replace(default, name=f"{SKIFF} default"),
        replace(default, name=f"{SKIFF} fp32", in_floats=True),
    ]


def _peers(name: str) -> list[Engine]:
    (peer,) = (engine for engine in engines.CPU_PEERS if engine.name == name)
    if name == "openvino":  # left to itself, it runs what is not quantised in bf16 if it can
        return [peer, replace(peer, variant="its own floats", settings={"own_floats": True})]
    # Without VNNI its usual kernels saturate.
    return [peer, replace(peer, variant="exact sums", settings={"exact_sums": True})]


def run(arguments: argparse.Namespace, bench: Bench, cases: list[Case]) -> Json:
    chosen = [*_skiffs(arguments.driver), *(one for x in arguments.peers for one in _peers(x))]
    entrants = bench.entrants(chosen, arguments.avx2, dict(arguments.python))
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn")) as pool:
        cases = list(pool.map(partial(quantized, bench.cache, arguments.seven_bits), cases))
    title = f"CPU, int8{' with 7-bit weights' * arguments.seven_bits}{', AVX2' * arguments.avx2}"
    return {
        "latency": bench.latencies(title, entrants, cases, arguments.threads, arguments.seconds)
    }
