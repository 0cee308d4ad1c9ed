"""The GPU command: Skiff's OpenCL back end host to host, on resident tensors, and from cold."""

import argparse
import tempfile
from dataclasses import replace

import numpy as np

from bench import engines
from bench.engines import SKIFF, Engine
from bench.measure import Bench
from bench.models import Case
from bench.protocol import BenchError, Json

MEASURES = ["host", "resident", "startup"]

# Half precision keeps 11 bits, and a deep network loses a few of them.
_HALF_TOLERANCE = 1e-2


def _skiff(arguments: argparse.Namespace) -> Engine:
    settings = {
        "precision": arguments.precision,
        "storage": arguments.storage,
        "strict": True,
        "tune_seconds": arguments.tune,
        "cache_dir": str(arguments.cache / "opencl"),
    }
    command = [str(arguments.driver), "--opencl", arguments.device]
    engine = Engine(SKIFF, command, engines.as_published, settings=settings)
    return engine if arguments.precision == "fp32" else replace(engine, tolerance=_HALF_TOLERANCE)


def _torch(arguments: argparse.Namespace) -> Engine:
    settings = {"device": arguments.torch_device}
    engine = Engine("torch", engines.worker("torch"), engines.as_onnx, settings=settings)
    return engines.under_python(replace(engine, tolerance=_HALF_TOLERANCE), dict(arguments.python))


def _with(engine: Engine, **settings: object) -> Engine:
    return replace(engine, settings=engine.settings | settings)


def _batched(bench: Bench, cases: list[Case], batch: int) -> list[Case]:
    """Each picture of a batch is the model's input shifted along its rows, so no two are alike."""
    found = []
    for case in cases:
        feed = {
            name: np.concatenate([np.roll(array, 5 * index, -1) for index in range(batch)])
            for name, array in case.feeds[0].items()
        }
        batched = case.with_feeds([feed])
        try:
            _ = batched.reference
            found.append(batched)
        except BenchError as error:
            bench.skipped[f"{case.name} at batch {batch}"] = " ".join(str(error).split())
    return found


def _startup(bench: Bench, skiff: Engine, case: Case) -> Json:
    """A driver's own cache counts too: the binaries that NVIDIA hands out still need compiling."""
    off = {"CUDA_CACHE_DISABLE": "1", "POCL_KERNEL_CACHE": "0"}
    with tempfile.TemporaryDirectory() as folder:
        engine = _with(skiff, cache_dir=folder, tune_seconds=0)
        alone = replace(engine, environment=off)
        results = {
            name: bench.first_answer(alone, case, 0) for name in ("no cache", "Skiff's only")
        }
        bench.first_answer(engine, case, 0)
        results["both caches"] = bench.first_answer(engine, case, 0)
    return {"model": case.name, "engines": results}


def run(arguments: argparse.Namespace, bench: Bench, cases: list[Case]) -> Json:
    skiff = _skiff(arguments)
    if not bench.installed([skiff]):
        raise BenchError(f"the driver does not start: {bench.skipped[SKIFF]}")
    host = "host" in arguments.measure
    batches = arguments.batches if "resident" in arguments.measure else []
    seconds = arguments.seconds / (len(cases) * max(host + len(batches), 1))
    results: Json = {"latency": []}
    if host:
        portable = replace(_with(skiff, portable=True), name=f"{SKIFF} portable")
        table = bench.latency([skiff, portable], cases, 0, seconds)
        results["latency"].append(
            {"title": f"OpenCL, {arguments.precision}, host to host", **table}
        )
    for batch in batches:
        entrants = bench.installed([_with(skiff, resident=True), _torch(arguments)])
        table = bench.latency(entrants, _batched(bench, cases, batch), 0, seconds)
        title = f"OpenCL, {arguments.precision}, tensors on the device, batch {batch}"
        results["latency"].append({"title": title, **table})
    if "startup" in arguments.measure:
        results["gpu_startup"] = [_startup(bench, skiff, case) for case in cases]
    return results
