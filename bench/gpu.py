"""The GPU command: Skiff's OpenCL back end beside PyTorch, and from cold."""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench import engines
from bench.cache import Cache
from bench.engines import SKIFF, Engine
from bench.measure import Bench, add_race, new_table
from bench.models import Case
from bench.protocol import BenchError, Json
from bench.race import Lane, enter_together

MEASURES = ["host", "portable", "resident", "startup"]

# Half precision keeps 11 bits, and a deep network loses a few of them.
_HALF_TOLERANCE = 1e-2


@dataclass(frozen=True)
class _Heat:
    """One row of a table, before it is raced."""

    table: Json
    case: Case
    engines: list[Engine]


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


def _as_module(_cache: Cache, case: Case) -> tuple[Path, Json]:
    assert case.module
    return case.module, {"compile": True}


def _torch(arguments: argparse.Namespace) -> Engine:
    settings = {"device": arguments.torch_device, "lock": str(arguments.cache / ".torch.lock")}
    engine = Engine("torch", engines.worker("torch"), engines.as_onnx, settings=settings)
    return engines.under_python(replace(engine, tolerance=_HALF_TOLERANCE), dict(arguments.python))


def _at_its_best(torch: Engine, case: Case) -> Engine:
    """Compiled where the network's module is at hand, and else eager from its ONNX file."""
    return replace(torch, name="torch.compile", prepare=_as_module) if case.module else torch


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


def _heats(
    arguments: argparse.Namespace, bench: Bench, skiff: Engine, cases: list[Case]
) -> tuple[list[Json], list[_Heat]]:
    peers = bench.installed([_torch(arguments)] if arguments.peers else [])
    tables: list[Json] = []
    heats: list[_Heat] = []

    def add(title: str, ours: list[Engine], rows: list[Case], resident: bool) -> None:
        tables.append({"title": f"OpenCL, {arguments.precision}, {title}", **new_table(0)})
        for case in rows:
            entrants = [*ours, *(_at_its_best(peer, case) for peer in peers)]
            heats.append(_Heat(tables[-1], case, [_with(x, resident=resident) for x in entrants]))

    on_host = {
        "host": skiff,
        "portable": replace(_with(skiff, portable=True), name=f"{SKIFF} portable"),
    }
    if ours := [engine for measure, engine in on_host.items() if measure in arguments.measure]:
        add("host to host", ours, cases, resident=False)
    for batch in arguments.batches if "resident" in arguments.measure else []:
        title = f"tensors on the device, batch {batch}"
        add(title, [skiff], _batched(bench, cases, batch), resident=True)
    return tables, heats


def _race_all(cache: Cache, heats: Sequence[_Heat], seconds: float, ahead: bool) -> None:
    """Every engine of every heat has a process. With `ahead` they all compile before any race."""
    with ExitStack() as stack:
        fields = [
            (heat, [stack.enter_context(Lane(engine, 0, cache)) for engine in heat.engines])
            for heat in heats
        ]
        if ahead:
            entries = [(lane, heat.case) for heat, lanes in fields for lane in lanes]
            enter_together(entries, len(entries))
        for heat, lanes in fields:
            add_race(heat.table, lanes, heat.case, seconds)


def run(arguments: argparse.Namespace, bench: Bench, cases: list[Case]) -> Json:
    skiff = _skiff(arguments)
    if not bench.installed([skiff]):
        raise BenchError(f"the driver does not start: {bench.skipped[SKIFF]}")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    tables, heats = _heats(arguments, bench, skiff, cases)
    for first in range(0, len(heats), arguments.at_once):
        # Skiff's tuning needs the device to itself.
        some = heats[first : first + arguments.at_once]
        _race_all(bench.cache, some, arguments.seconds / len(heats), ahead=not arguments.tune)
    results: Json = {"latency": tables}
    if "startup" in arguments.measure:
        results["gpu_startup"] = [_startup(bench, skiff, case) for case in cases]
    return results
