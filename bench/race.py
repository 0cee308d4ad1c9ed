"""Checks engines' outputs on one model, and times them in interleaved rounds."""

import math
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from bench.cache import Cache
from bench.engines import Engine
from bench.models import Case
from bench.process import Process
from bench.protocol import BenchError, Json, load_tensors, save_tensors
from bench.reference import relative_error

_FEWEST_ROUNDS = 5
_HEAT_ROUNDS = 2  # after these, an engine keeps only the settings that may still prove its best
_HEAT_MARGIN = 1.03
_TURN_SECONDS = 0.05


@dataclass
class Result:
    """One engine on one model."""

    variant: str
    failure: str = ""  # why it has no time, or why its time does not count
    wrong: bool = False
    error: float = math.inf
    seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds) if self.seconds else math.inf

    def to_json(self) -> Json:
        summary: Json = {"settings": self.variant, "failure": self.failure, "wrong": self.wrong}
        if self.seconds:
            low, median, high = np.percentile(self.seconds, [25, 50, 75]).tolist()
            summary |= {
                "median_ms": 1e3 * median,
                "least_ms": 1e3 * min(self.seconds),
                "spread": (high - low) / median,
                "samples": len(self.seconds),
                "error": self.error if math.isfinite(self.error) else None,
            }
        return summary


class Lane:
    """An engine's worker at a number of threads. It starts on demand, and again after a crash."""

    def __init__(self, engine: Engine, threads: int, cache: Cache) -> None:
        self.engine = engine
        self.result = Result(engine.variant)
        self._threads = threads
        self._cache = cache
        self._process: Process | None = None
        self._entered: Case | None = None
        self._ready = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def process(self) -> Process:
        if self._process is None or not self._process.alive:
            self.__exit__()
            names = ["OMP_NUM_THREADS", "MKL_NUM_THREADS"] if self._threads else []
            threads = dict.fromkeys(names, str(self._threads))
            self._process = Process(self.engine.command, {**threads, **self.engine.environment})
        return self._process

    def open(self, case: Case, repeats: int = 2) -> Json:
        """Loads the model, starts a new result with the check of its outputs, and gives the reply.

        The last of the repeats is the one checked, since a fault may spare the first run.
        """
        self.result = Result(self.engine.variant)
        if self.engine.in_floats and case.in_floats:
            case = case.in_floats
        model, settings = self.engine.prepare(self._cache, case)
        answers = case.reference.answers
        with tempfile.TemporaryDirectory() as folder:
            request = {
                "do": "open",
                "model": str(model),
                "threads": self._threads,
                "settings": self.engine.settings | settings,
                "feeds": [save_tensors(feed, Path(folder)) for feed in case.feeds],
                "outputs": list(answers[0]),
                "folder": folder,
                "repeats": repeats,
            }
            reply = self.process().ask(request)
            error = max(
                relative_error(found, expected)
                for outputs, answer in zip(reply["outputs"], answers, strict=True)
                for found, expected in zip(
                    load_tensors(outputs).values(), answer.values(), strict=True
                )
            )
        self.result.error = error
        if error > max(self.engine.tolerance, case.tolerance):
            self.result.wrong = True
            self.result.failure = f"wrong output: off by {error:.1e} of the largest value"
        return reply

    def enter(self, case: Case) -> bool:
        """Opens the model unless that was tried already, and tells whether it can be timed."""
        if self._entered is not case:
            self._entered, self._ready = case, True
            try:
                self.open(case)
            except BenchError as error:
                self.result.failure, self._ready = str(error), False
        return self._ready

    def take_turn(self) -> None:
        # A short run would feel the caches and the pool that the other engines left cold.
        warm_up = not self.result.seconds or self.result.seconds[-1] < _TURN_SECONDS
        request = {"do": "time", "seconds": _TURN_SECONDS, "warm_up": warm_up}
        self.result.seconds += self.process().ask(request)["seconds"]


def enter_together(entries: Sequence[tuple[Lane, Case]], at_once: int) -> None:
    """Converts, compiles and loads side by side, ahead of the races."""
    with ThreadPoolExecutor(at_once) as pool:
        for entered in [pool.submit(lane.enter, case) for lane, case in entries]:
            entered.result()


def _best(lanes: Sequence[Lane], name: str) -> Result:
    results = [lane.result for lane in lanes if lane.engine.name == name]
    return min(results, key=lambda result: (bool(result.failure), result.median))


def race(lanes: Sequence[Lane], case: Case, seconds: float) -> dict[str, Result]:
    """Times for about `seconds`, and gives each engine's result at its best settings."""
    running = [lane for lane in lanes if lane.enter(case)]
    deadline = time.monotonic() + seconds
    rounds = 0
    while running and (rounds < _FEWEST_ROUNDS or time.monotonic() < deadline):
        first = rounds % len(running)
        for lane in running[first:] + running[:first]:
            try:
                lane.take_turn()
            except BenchError as error:
                lane.result.failure, lane.result.seconds = str(error), []
                running.remove(lane)
        rounds += 1
        if rounds == _HEAT_ROUNDS:
            running = [lane for lane in running if _may_win(lane, lanes)]
    finishers = {lane.engine.name for lane in running}
    counted = [lane for lane in lanes if lane in running or lane.engine.name not in finishers]
    return {lane.engine.name: _best(counted, lane.engine.name) for lane in counted}


def _may_win(lane: Lane, lanes: Sequence[Lane]) -> bool:
    best = _best(lanes, lane.engine.name)
    close = min(lane.result.seconds) <= _HEAT_MARGIN * min(best.seconds)
    return lane.result is best or (close and not lane.result.failure)
