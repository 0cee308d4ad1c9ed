"""Runs a trial: the engines take turns, and each turn is a new process.

So no engine has seen a length before, and the peak of its memory is its own.
"""

import json
import math
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench.language.trials import SKIFF, Trial
from bench.process import Process
from bench.protocol import Array, BenchError, load_tensors, save_tensors
from bench.reference import relative_error

# After one round, a peer this much slower than the best peer cannot prove the best.
_OUT_OF_THE_RACE = 1.5


@dataclass(frozen=True)
class Turn:
    version: str
    seconds: float
    load_seconds: float | None = None
    added_bytes: int | None = None
    outputs: list[Array] = field(default_factory=list)


@dataclass
class Lane:
    name: str
    take_turn: Callable[[], Turn]
    turns: list[Turn] = field(default_factory=list)
    failure: str = ""
    error: float | None = None  # None for the reference, and for llama-bench, which has no outputs

    @property
    def seconds(self) -> float:
        times = [turn.seconds for turn in self.turns]
        return statistics.median(times) if times and not self.failure else math.inf


def perplexity(turn: Turn) -> float:
    return math.exp(-turn.outputs[0].mean())


def _environment(threads: int) -> dict[str, str]:
    pools = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))
    return pools | {"ORT_DISABLE_TELEMETRY": "1"}


def _worker_turn(python: str, runner: str, trial: Trial, threads: int) -> Turn:
    command = [python, "-m", "bench.worker", runner]
    with (
        closing(Process(command, _environment(threads))) as worker,
        tempfile.TemporaryDirectory() as folder,
    ):
        request = {"do": "open", "model": str(trial.model), "threads": threads, "repeats": 1}
        request |= {"settings": trial.settings, "outputs": ["result"], "folder": folder}
        request["feeds"] = [save_tensors(feed, Path(folder)) for feed in trial.feeds]
        reply = worker.ask(request)
        return Turn(
            worker.greeting["version"],
            sum(seconds for (seconds,) in reply["seconds"][trial.warm_ups :]),
            reply["load_seconds"],
            reply["added_bytes"],
            [load_tensors(outputs)["result"] for outputs in reply["outputs"]],
        )


def _llama_turn(program: str, flash_attention: str, trial: Trial, threads: int) -> Turn:
    command = [program, "-m", str(trial.gguf), "-t", str(threads), "-fa", flash_attention]
    command += [*trial.llama_flags, "-ngl", "0", "-r", "1", "-o", "json"]
    try:
        environment = os.environ | _environment(threads)
        run = subprocess.run(command, capture_output=True, text=True, env=environment)
    except OSError as error:
        raise BenchError(f"cannot start {program}: {error.strerror}") from error
    if run.returncode != 0:
        raise BenchError(run.stderr.strip().rpartition("\n")[2] or f"exit {run.returncode}")
    (result,) = json.loads(run.stdout)
    return Turn(result["build_commit"], result["avg_ns"] / 1e9)


def lanes_for(
    trial: Trial, threads: int, pythons: Mapping[str, str], llamas: Mapping[str, str]
) -> list[Lane]:
    """`pythons` has each engine's interpreter, and `llamas` each build's llama-bench."""
    lanes = [
        Lane(name, partial(_worker_turn, pythons[name], runner, trial, threads))
        for name, runner in trial.engines.items()
        if name in pythons
    ]
    return lanes + [
        Lane(f"{name} -fa {flash}", partial(_llama_turn, program, flash, trial, threads))
        for name, program in (llamas if trial.gguf else {}).items()
        for flash in "10"
    ]


def _check(trial: Trial, lanes: list[Lane]) -> None:
    checked = [lane for lane in lanes if lane.turns and lane.turns[-1].outputs]
    for lane in checked[:-1]:
        found, expected = lane.turns[-1], checked[-1].turns[-1]
        if trial.settings.get("score"):
            lane.error = abs(perplexity(found) / perplexity(expected) - 1)
        else:
            lane.error = max(map(relative_error, found.outputs, expected.outputs))
        if not lane.error <= trial.tolerance:
            lane.failure = f"wrong: off by {lane.error:.1e}"
    if [lane.name for lane in checked] == [SKIFF]:
        checked[0].failure = "no peer ran to check its outputs"


def race(trial: Trial, lanes: list[Lane], rounds: int) -> None:
    running = lanes
    for number in range(rounds if trial.timed else 1):
        for lane in running[:: -1 if number % 2 else 1]:
            try:
                lane.turns.append(lane.take_turn())
            except BenchError as error:
                lane.failure = str(error)
        _check(trial, lanes)
        best = min((lane.seconds for lane in lanes if lane.name != SKIFF), default=math.inf)
        close = [
            one for one in running if one.name == SKIFF or one.seconds <= best * _OUT_OF_THE_RACE
        ]
        running = [lane for lane in close if not lane.failure]
