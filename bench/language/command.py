"""The language command: runs the chosen trials, and prints a table for each as it ends."""

import argparse
import math
import shutil
import sys
from collections.abc import Iterator

from onnx import parser

from bench import report
from bench.language import lanes
from bench.language.lanes import Lane
from bench.language.trials import PARTS, SKIFF, Trial


def _bandwidth(threads: int) -> float:
    import skiff  # the other commands can do without the package

    any_model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> m (float[1] x) => (float[1] y) { y = Relu(x) }'
    )
    predictor = skiff.Predictor(any_model.SerializeToString(), threads=threads)
    return max(predictor.peak_rates().bytes_per_second for _ in range(3))


def _weight_bytes(trial: Trial, lane: Lane) -> int:
    is_llama = lane.name not in trial.engines
    return (
        (trial.gguf if trial.gguf and is_llama else trial.model / "model.onnx.data").stat().st_size
    )


def _cells(trial: Trial, lane: Lane, ours: Lane, bandwidth: float) -> Iterator[tuple[str, str]]:
    last = lane.turns[-1]
    if trial.settings.get("score"):
        yield "perplexity", f"{lanes.perplexity(last):.3f}"
    if trial.timed and not lane.failure:
        times = [turn.seconds for turn in lane.turns]
        if trial.tokens:
            yield "tokens/s", f"{trial.tokens / lane.seconds:.1f}"
        else:
            yield "ms a call", f"{1e3 * lane.seconds / len(trial.feeds[trial.warm_ups :]):.1f}"
        spread = (max(times) - min(times)) / 2 / lane.seconds
        yield "spread", f"±{spread:.0%}" if len(times) > 1 else "one run"
        if lane is not ours and math.isfinite(ours.seconds):
            yield "time over Skiff's", f"{lane.seconds / ours.seconds:.2f}x"
        if bandwidth:
            rate = _weight_bytes(trial, lane) * trial.tokens / lane.seconds
            yield "of bandwidth", f"{rate / bandwidth:.0%}"
    if last.load_seconds is not None and last.added_bytes is not None:
        yield "load ms", f"{1e3 * min(turn.load_seconds or 0 for turn in lane.turns):.0f}"
        yield "peak MiB", f"{last.added_bytes / 2**20:.1f}"
    if lane.error is not None:
        yield "error", f"{lane.error:.1e}"


def _table(trial: Trial, entrants: list[Lane], threads: int) -> str:
    title = f"{trial.title}; {threads} thread{'s' * (threads > 1)}"
    bandwidth = _bandwidth(threads) if trial.streams_weights else 0
    if bandwidth:
        title += f"; measured bandwidth {bandwidth / 1e9:.1f} GB/s"
    rows = {
        lane.name: dict(_cells(trial, lane, entrants[0], bandwidth))
        for lane in entrants
        if lane.turns
    }
    columns = list(dict.fromkeys(name for cells in rows.values() for name in cells))
    body = [[name, *(cells.get(one, "-") for one in columns)] for name, cells in rows.items()]
    notes = [f"\n- {lane.name}: {lane.failure}" for lane in entrants if lane.failure]
    return "\n".join([report.markdown_table(title, [["engine", *columns], *body]), *notes])


def run(arguments: argparse.Namespace) -> int:
    """Gives 1 if Skiff failed or answered wrongly."""
    pythons = dict.fromkeys([SKIFF, *arguments.peers], sys.executable) | dict(arguments.python)
    on_path = {"llama.cpp": "llama-bench"} if shutil.which("llama-bench") else {}
    llamas = (dict(arguments.llama_bench) or on_path) if "llama.cpp" in arguments.peers else {}
    trials = [trial for part in arguments.measure for trial in PARTS[part](arguments.folder)]
    print(report.hardware(), end="\n\n")
    versions: dict[str, str] = {}
    failed = False
    for trial in trials:
        # Only the trials beside llama.cpp are about scaling.
        for threads in arguments.threads if trial.gguf else arguments.threads[:1]:
            entrants = lanes.lanes_for(trial, threads, pythons, llamas)
            lanes.race(trial, entrants, arguments.rounds)
            print(_table(trial, entrants, threads), end="\n\n", flush=True)
            ran = [lane for lane in entrants if lane.turns]
            versions |= {lane.name.partition(" -")[0]: lane.turns[0].version for lane in ran}
            failed |= bool(entrants[0].failure)
    print("; ".join(f"{name} {version}" for name, version in versions.items()))
    return int(failed)
