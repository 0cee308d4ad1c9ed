"""The CPU command: latency beside the peers, start-up, memory and planning."""

import argparse
import statistics
from collections.abc import Sequence
from dataclasses import replace

from bench import engines, models
from bench.engines import SKIFF, Engine
from bench.measure import Bench
from bench.models import Case
from bench.protocol import Json

MEASURES = ["latency", "startup", "planning"]


def _entrants(arguments: argparse.Namespace, bench: Bench) -> list[Engine]:
    peers = [peer for peer in engines.CPU_PEERS if peer.name in arguments.peers]
    entrants = []
    for engine in [engines.skiff(arguments.driver), *peers]:
        if entrant := engines.capped_to_avx2(engine) if arguments.avx2 else engine:
            entrants.append(engines.under_python(entrant, dict(arguments.python)))
        else:
            bench.skipped[engine.name] = "it cannot be capped to AVX2"
    return bench.installed(entrants)


def _startup(bench: Bench, entrants: Sequence[Engine], case: Case, repeats: int) -> Json:
    """Both engines open the same ONNX file, as it is, at one thread."""
    pair = [
        replace(engine, prepare=engines.as_onnx)
        for engine in entrants
        if engine.name in {SKIFF, "onnxruntime"}
    ]
    case = case.with_feeds(case.feeds[:1]) if len(case.feeds) > 1 else case
    rounds = [[bench.first_answer(engine, case, 1) for engine in pair] for _ in range(repeats)]
    results = {}
    for engine, tries in zip(pair, zip(*rounds, strict=True), strict=True):
        results[engine.name] = result = dict(max(tries, key=lambda one: one["failure"]))
        if not result["failure"]:
            for figure in ("first_answer_ms", "added_mib"):
                result[figure] = statistics.median(one[figure] for one in tries)
    return {"model": case.name, "engines": results}


def _planning(bench: Bench, entrants: Sequence[Engine], case: Case) -> Json:
    # Planning does not depend on the width, and short lines add the least noise of their own.
    lines = case.with_feeds(models.text_lines(range(160, 36, -3)))
    results = {
        engine.name: bench.planning(engine, lines) for engine in entrants if engine.name == SKIFF
    }
    return {"model": case.name, "engines": results}


def run(arguments: argparse.Namespace, bench: Bench, cases: list[Case]) -> Json:
    entrants = _entrants(arguments, bench)
    results: Json = {"latency": []}
    if "latency" in arguments.measure:
        seconds = arguments.seconds / (len(cases) * len(arguments.threads))
        for threads in arguments.threads:
            title = f"{threads} thread{'s' * (threads != 1)}{', AVX2' * arguments.avx2}"
            table = bench.latency(entrants, cases, threads, seconds)
            results["latency"].append({"title": f"CPU, fp32, {title}", **table})
    if "startup" in arguments.measure:
        results["startup"] = [_startup(bench, entrants, case, arguments.starts) for case in cases]
    if "planning" in arguments.measure:
        results["planning"] = [
            _planning(bench, entrants, case) for case in cases if case.name == models.RECOGNISER
        ]
    return results
