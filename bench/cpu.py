"""The CPU command: latency beside the peers, start-up, memory and planning."""

import argparse
import statistics
from collections.abc import Sequence
from dataclasses import replace

from bench import engines, models, roofline
from bench.engines import SKIFF, Engine
from bench.measure import Bench
from bench.models import Case
from bench.protocol import Json

MEASURES = ["latency", "startup", "planning"]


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


def _add_limits(table: Json, cases: Sequence[Case]) -> None:
    rates = table["peak_macs_per_second"], table["peak_bytes_per_second"]
    for row, case in zip(table["rows"], cases, strict=True):
        if all(rates):
            seconds = roofline.least_seconds(case.reference.layers, *rates)
            row["limit_ms"] = 1e3 * seconds / len(case.feeds)


def run(arguments: argparse.Namespace, bench: Bench, cases: list[Case]) -> Json:
    peers = [peer for peer in engines.CPU_PEERS if peer.name in arguments.peers]
    chosen = [engines.skiff(arguments.driver), *peers]
    entrants = bench.entrants(chosen, arguments.avx2, dict(arguments.python))
    results: Json = {"latency": []}
    if "latency" in arguments.measure:
        title = f"CPU, fp32{', AVX2' * arguments.avx2}"
        results["latency"] = bench.latencies(
            title, entrants, cases, arguments.threads, arguments.seconds
        )
        for table in results["latency"]:
            _add_limits(table, cases)
    if "startup" in arguments.measure:
        results["startup"] = [_startup(bench, entrants, case, arguments.starts) for case in cases]
    if "planning" in arguments.measure:
        results["planning"] = [
            _planning(bench, entrants, case) for case in cases if case.name == models.RECOGNISER
        ]
    return results
