"""The measurements that the CPU and GPU commands are made of. Each gives rows for the report."""

import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from bench.cache import Cache
from bench.engines import SKIFF, Engine, capped_to_avx2, under_python
from bench.models import Case
from bench.process import cores
from bench.protocol import BenchError, Json
from bench.race import Lane, enter_together, race

_RATES = ["macs_per_second", "bytes_per_second"]
_ROWS_FOR_A_PEAK = 3  # the rates are measured throughout, since a machine's speed drifts


@dataclass
class Bench:
    cache: Cache
    versions: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def installed(self, engines: Sequence[Engine]) -> list[Engine]:
        """The engines that start. The others are noted as skipped."""
        for engine in engines:
            if engine.name not in self.versions and engine.name not in self.skipped:
                try:
                    with Lane(engine, 1, self.cache) as lane:
                        self.versions[engine.name] = lane.process().greeting["version"]
                except BenchError as error:
                    self.skipped[engine.name] = str(error)
                    print(f"{engine.name}: skipped: {error}", file=sys.stderr)
        return [engine for engine in engines if engine.name in self.versions]

    def entrants(
        self, engines: Sequence[Engine], avx2: bool, pythons: Mapping[str, str]
    ) -> list[Engine]:
        """The engines that start, each under its interpreter and, if asked, capped to AVX2."""
        able = []
        for engine in engines:
            if entrant := capped_to_avx2(engine) if avx2 else engine:
                able.append(under_python(entrant, pythons))
            else:
                self.skipped[engine.name] = "it cannot be capped to AVX2"
        return self.installed(able)

    def latencies(
        self,
        title: str,
        engines: Sequence[Engine],
        cases: Sequence[Case],
        thread_counts: Sequence[int],
        seconds: float,
    ) -> list[Json]:
        """A table for each number of threads. They share the `seconds`."""
        each = seconds / (len(cases) * len(thread_counts))
        return [
            {"title": f"{title}, {threads} thread{'s' * (threads != 1)}"}
            | self.latency(engines, cases, threads, each)
            for threads in thread_counts
        ]

    def latency(
        self, engines: Sequence[Engine], cases: Sequence[Case], threads: int, seconds: float
    ) -> Json:
        """Races the engines on each model in turn, for about `seconds` each."""
        table = new_table(threads)
        with ExitStack() as stack:
            lanes = [stack.enter_context(Lane(engine, threads, self.cache)) for engine in engines]
            for case in cases:
                enter_together([(lane, case) for lane in lanes], cores())
                add_race(table, lanes, case, seconds)
        return table

    def first_answer(self, engine: Engine, case: Case, threads: int) -> Json:
        """Opens the model in a new process and runs it once."""
        with Lane(engine, threads, self.cache) as lane:
            try:
                reply = lane.open(case, repeats=1)
            except BenchError as error:
                return {"failure": str(error), "wrong": False}
            return {
                "failure": lane.result.failure,
                "wrong": lane.result.wrong,
                "first_answer_ms": 1e3 * (reply["load_seconds"] + reply["seconds"][0][0]),
                "added_mib": reply["added_bytes"] / 2**20,
            }

    def planning(self, engine: Engine, case: Case) -> Json:
        """What the first run of each feed, a new shape, takes beyond its later runs."""
        with Lane(engine, 1, self.cache) as lane:
            try:
                # The first feed also pays for what is done once for the model.
                runs = lane.open(case, repeats=4)["seconds"][1:]
            except BenchError as error:
                return {"failure": str(error), "wrong": False}
            costs = [1e3 * (first - statistics.median(later)) for first, *later in runs]
            return {
                "failure": lane.result.failure,
                "wrong": lane.result.wrong,
                "median_ms": statistics.median(costs),
                "shapes": len(costs),
            }


def new_table(threads: int) -> Json:
    return {"threads": threads, **{f"peak_{rate}": 0.0 for rate in _RATES}, "rows": []}


def add_race(table: Json, lanes: Sequence[Lane], case: Case, seconds: float) -> None:
    results = race(lanes, case, seconds)
    times = (f"{name} {1e3 * result.median:.3f}" for name, result in results.items())
    print(f"{case.name}, ms: {', '.join(times)}", file=sys.stderr)
    table["rows"].append(
        {
            "model": case.name,
            "weights": case.weights,
            "input": case.input,
            "macs": case.reference.macs,
            "engines": {name: result.to_json() for name, result in results.items()},
        }
    )
    if len(table["rows"]) % _ROWS_FOR_A_PEAK == 1:
        _raise_peaks(table, lanes)


def _raise_peaks(table: Json, lanes: Sequence[Lane]) -> None:
    for lane in (lane for lane in lanes if lane.engine.name == SKIFF and lane.result.seconds):
        with suppress(BenchError):
            measured = lane.process().ask({"do": "peak"})
            for rate in _RATES:
                table[f"peak_{rate}"] = max(table[f"peak_{rate}"], measured[rate])
