"""The TFLite command: Skiff beside LiteRT with XNNPACK on the same files, in fp32 and in int8."""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from bench import engines
from bench.engines import Engine
from bench.measure import Bench
from bench.models import Case, Catalogue
from bench.protocol import BenchError, Json

MEASURES = ["fp32", "int8"]
PEERS = [Engine("litert", engines.worker("litert"), engines.as_published)]


def _those_made(
    makers: Iterable[tuple[str, Callable[[], Case]]], skipped: dict[str, str]
) -> list[Case]:
    found = []
    for name, make in makers:
        try:
            found.append(make())
        except (BenchError, RuntimeError, ValueError) as error:  # the last two are LiteRT's
            skipped[name] = str(error)
            print(f"{name}: skipped: {error}", file=sys.stderr)
    return found


def find_cases(catalogue: Catalogue, choices: list[str]) -> list[Case]:
    """Takes files and folders of them; by default, MediaPipe's."""
    from bench import tflite_files  # the other commands do without LiteRT

    paths = [Path(choice).absolute() for choice in choices] or [
        tflite_files.mediapipe(catalogue.cache)
    ]
    if missing := [path for path in paths if not path.exists()]:
        raise BenchError(f"{missing[0]} is no TFLite file, and no folder of them")
    files = [
        file
        for path in paths
        for file in (sorted(path.glob("*.tflite")) if path.is_dir() else [path])
    ]
    return _those_made(
        ((file.stem, partial(tflite_files.opened, file)) for file in files), catalogue.skipped
    )


def run(arguments: argparse.Namespace, bench: Bench, cases: list[Case]) -> Json:
    from bench import tflite_files

    chosen = [
        engines.skiff(arguments.driver),
        *(one for one in PEERS if one.name in arguments.peers),
    ]
    entrants = bench.entrants(chosen, arguments.avx2, dict(arguments.python))
    tables = []
    for measure in arguments.measure:
        makers = (
            (f"{case.name} in int8", partial(tflite_files.quantized, bench.cache, case))
            for case in cases
        )
        timed = cases if measure == "fp32" else _those_made(makers, bench.skipped)
        if timed:
            seconds = arguments.seconds / len(arguments.measure)
            tables += bench.latencies(
                f"TFLite, {measure}", entrants, timed, arguments.threads, seconds
            )
    return {"latency": tables}
